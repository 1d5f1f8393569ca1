package serval.filters;

/** Allows and denies client addresses by lists of ranges. */
@SuppressWarnings("serial")
public final class RemoteCIDRFilter extends AddressFilter {
    @Override
    Addresses parse(String text) {
        return Addresses.within(text);
    }

    @Override
    boolean canJudge(String client) {
        return Addresses.bytes(client) != null;
    }
}
