package rest;

import jakarta.ws.rs.GET;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.PathParam;
import jakarta.ws.rs.Produces;
import jakarta.ws.rs.container.AsyncResponse;
import jakarta.ws.rs.container.Suspended;
import java.util.concurrent.CompletableFuture;

@Path("orders")
@Produces("application/json")
public class Orders {
    public record Order(String item, int count) {}

    @POST
    public Order doubled(Order order) {
        return new Order(order.item(), order.count() * 2);
    }

    @GET
    @Path("{item}")
    public void later(@PathParam("item") String item, @Suspended AsyncResponse response) {
        CompletableFuture.runAsync(() -> response.resume(new Order(item, 1)));
    }
}
