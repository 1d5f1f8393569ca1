package serval.session;

import java.io.Serializable;
import java.security.Principal;
import java.util.Arrays;
import serval.bridge.Native;
import serval.bridge.Node;

/** Someone who has logged in. Sessions store it, so its fields may be added to but not changed. */
public final class User implements Principal, Serializable {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String[] roles;
    private final String authType;
    /** Stands for the password that the user had at the login. Null in a login that was stored without it. */
    private final String credential;
    /** When the user logged in, in ms since 1970. 0 in a login that was stored without it. */
    private final long since;

    private transient volatile Review review;

    /** What one version of the users file makes of a login. */
    private record Review(long version, User user) {}

    private User(String name, Node account, String authType) {
        this.name = name;
        this.authType = authType;
        roles = account.texts("roles");
        credential = account.text("credential");
        // Even if the clock has been set back, a new login comes after those that have ended.
        since = Math.max(System.currentTimeMillis(), account.number("ended", 0));
    }

    /** Null if the users file has no such user, the password is wrong, or the user is locked out. */
    public static User byPassword(String name, String password, String authType) {
        return of(name, Native.logIn(name, password), authType);
    }

    /** For a name that has been proven otherwise. Null if the users file has no such user. */
    public static User byName(String name, String authType) {
        return of(name, Native.account(name), authType);
    }

    private static User of(String name, byte[] account, String authType) {
        return account == null ? null : new User(name, Node.decode(account), authType);
    }

    /**
     * This user with the roles that the users file gives now. Null if the user is gone or has another password, or if
     * that has been so at any time since the login.
     */
    public User current() {
        long version = Native.usersVersion();
        Review last = review;
        if (last == null || last.version != version) {
            byte[] encoded = Native.account(name);
            Node account = encoded == null ? null : Node.decode(encoded);
            boolean holds = account != null
                    && (credential == null || credential.equals(account.text("credential")))
                    && since >= account.number("ended", 0);
            review = last = new Review(version, holds ? new User(name, account, authType) : null);
        }
        return last.user;
    }

    /** Whether the login still holds, with every role that it had. */
    public boolean isUndiminished() {
        User now = current();
        return now != null && Arrays.asList(now.roles).containsAll(Arrays.asList(roles));
    }

    public boolean hasCredential() {
        return credential != null;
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
