package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import serval.container.Endpoints;
import serval.container.Request;

/** Takes the client's address, scheme, host and port from the headers of the proxies that the app trusts. */
@SuppressWarnings("serial")
public final class RemoteIpFilter extends ConfiguredFilter {
    private static final String PRIVATE =
            "10.0.0.0/8,192.168.0.0/16,169.254.0.0/16,127.0.0.0/8,100.64.0.0/10,172.16.0.0/12,::1/128,fe80::/10,fc00::/7";

    private Addresses internal;
    private Addresses trusted;
    private String addressHeader;
    private String proxiesHeader;
    private String protocolHeader;
    private String secureValue;
    private String hostHeader;
    private String portHeader;
    private int plainPort;
    private int securePort;

    @Override
    void configure() throws ServletException {
        internal = addresses(text("internalProxies", PRIVATE));
        trusted = addresses(text("trustedProxies", ""));
        addressHeader = text("remoteIpHeader", "X-Forwarded-For");
        protocolHeader = text("protocolHeader", "X-Forwarded-Proto");
        secureValue = text("protocolHeaderHttpsValue", "https");
        hostHeader = text("hostHeader", null);
        portHeader = text("portHeader", null);
        plainPort = number("httpServerPort", 80);
        securePort = number("httpsServerPort", 443);
        proxiesHeader = text("proxiesHeader", "X-Forwarded-By");
        // It serves Tomcat's access log, and changes nothing of whom the filter believes.
        text("requestAttributesEnabled", null);
    }

    private static Addresses addresses(String text) {
        return text.isEmpty() || text.contains("/") ? Addresses.within(text) : Addresses.matching(text);
    }

    private boolean isProxy(String address) {
        return internal.contains(address) || trusted.contains(address);
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        Endpoints endpoints = Request.endpointsOf(request);
        boolean isFromProxy = isProxy(endpoints.remoteAddress);
        if (isFromProxy || hopsTaken(endpoints) > 0) takeHops(request, endpoints);
        if (isFromProxy) {
            List<String> protocols = items(request, protocolHeader);
            if (!protocols.isEmpty()) {
                endpoints.secure = protocols.stream().allMatch(secureValue::equalsIgnoreCase);
                endpoints.serverPort = endpoints.secure ? securePort : plainPort;
            }
            for (String host : items(request, hostHeader)) {
                if (host.matches("([\\w.-]+|\\[[\\p{XDigit}:.]+])(:\\d+)?")) {
                    endpoints.serverName = host.replaceFirst(":\\d+$", "");
                }
            }
            for (String port : items(request, portHeader)) {
                if (port.matches("\\d{1,5}")) endpoints.serverPort = Integer.parseInt(port);
            }
        }
        chain.doFilter(request, response);
    }

    private int hopsTaken(Endpoints endpoints) {
        return addressHeader.equalsIgnoreCase(endpoints.addressHeader) ? endpoints.hopsTaken : 0;
    }

    /** Goes on from where the server has left off. Leaves in the header only the hops before the client. */
    private void takeHops(HttpServletRequest request, Endpoints endpoints) {
        List<String> hops = items(request, addressHeader);
        int taken = hopsTaken(endpoints);
        int left = Math.max(0, hops.size() - taken);
        while (taken == 0 && left > 0 && hops.get(left - 1).isEmpty()) left--;
        if (taken == 0 && left == 0) return;
        List<String> proxies = new ArrayList<>();
        while (isProxy(endpoints.remoteAddress)) {
            if (!internal.contains(endpoints.remoteAddress)) proxies.add(endpoints.remoteAddress);
            if (left == 0) break;
            String hop = hops.get(--left);
            endpoints.remoteAddress = hop.isEmpty() ? "unknown" : hop;
        }
        Collections.reverse(proxies);
        endpoints.addressHeader = addressHeader;
        endpoints.hopsTaken = 0;
        replace(request, addressHeader, hops.subList(0, left));
        replace(request, proxiesHeader, proxies);
    }

    private static void replace(HttpServletRequest request, String header, List<String> items) {
        Request.replaceHeader(request, header, items.isEmpty() ? null : String.join(",", items));
    }

    /**
     * Quotes mean nothing here: with an open one, a client could join its own text to the address that the proxy adds.
     */
    private static List<String> items(HttpServletRequest request, String header) {
        if (header == null) return List.of();
        List<String> items = new ArrayList<>();
        for (String value : Collections.list(request.getHeaders(header))) {
            for (String item : value.split(",", -1)) items.add(item.trim());
        }
        return items;
    }
}
