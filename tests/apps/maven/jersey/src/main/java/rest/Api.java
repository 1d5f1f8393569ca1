package rest;

import jakarta.ws.rs.ApplicationPath;
import jakarta.ws.rs.core.Application;

/** Lists nothing, so Jersey has only the classes that the container hands to its initializer. */
@ApplicationPath("api")
public class Api extends Application {}
