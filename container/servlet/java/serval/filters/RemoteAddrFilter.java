package serval.filters;

/** Allows and denies client addresses by a regular expression. */
@SuppressWarnings("serial")
public final class RemoteAddrFilter extends AddressFilter {
    @Override
    Addresses parse(String text) {
        return Addresses.matching(text);
    }

    @Override
    boolean canJudge(String client) {
        return Addresses.bytes(Addresses.plain(client)) != null;
    }
}
