package serval.session;

import java.io.Serializable;
import java.security.Principal;
import java.util.Arrays;

/** Someone who has logged in. */
public final class User implements Principal, Serializable {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String[] roles;
    private final String authType;

    public User(String name, String[] roles, String authType) {
        this.name = name;
        this.roles = roles;
        this.authType = authType;
    }

    @Override
    public String getName() {
        return name;
    }

    public boolean hasRole(String role) {
        return Arrays.asList(roles).contains(role);
    }

    public String authType() {
        return authType;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof User user && name.equals(user.name);
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }

    @Override
    public String toString() {
        return name;
    }
}
