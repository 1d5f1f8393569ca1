package serval.session;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import serval.bridge.Native;
import serval.session.SharedValues.Draft;
import serval.text.Refusal;

/**
 * This generation's copy of a session that lives in the store.
 *
 * <p>A request brings the copy up to date when it enters, and saves the changes before its response leaves. Code that
 * holds the session outside any request does both in each call. Changes that cannot be saved are a <em>loss</em>: the
 * copy forgets them, and every request that was using it fails.
 */
final class SharedSession extends Session {
    /** However short its timeout, a session in use lasts this long, which gives the sweep time to renew it. */
    private static final int LEASE_SECONDS = 10;
    /** An unused copy is kept this long, so that unchanged attributes need not be fetched and deserialized again. */
    private static final long KEPT_NANOS = 30_000_000_000L;

    /** An activation listener may edit the session during every save. */
    private static final int MOST_SAVES = 4;

    private static final long SECOND = 1_000_000_000L;

    final String key;
    private final SharedSessions owner;
    private final SharedValues values;
    /** Held while the store is asked, so that answers are applied in order. No code of the app runs under it. */
    private final Object turn = new Object();
    /** Guards the two counts. */
    private final Object lock = new Object();

    private int requests;
    /** Requests, and calls that are under way. */
    private int users;

    private volatile long touchedAt;
    private volatile boolean timeoutChanged;
    private volatile boolean ending;
    private volatile long lostAt;
    private volatile Refusal loss;

    SharedSession(SharedSessions owner, String key) {
        super(owner, null, 0, 0);
        this.owner = owner;
        this.key = key;
        isNew = false;
        values = new SharedValues(this, owner.log);
    }

    /** False at the limit. */
    boolean create(String newId, int timeout) {
        Store.Reply reply = owner.store.ask("create", key, newId, timeout, LEASE_SECONDS, owner.limit);
        if (reply == null) return false;
        apply(reply);
        isNew = true;
        countRequest();
        return true;
    }

    /** False if the session has ended, or has another id. */
    boolean enter(String offeredId) {
        if (!refresh(offeredId)) return false;
        isNew = false;
        countRequest();
        return true;
    }

    private void countRequest() {
        touchedAt = System.nanoTime();
        synchronized (lock) {
            requests++;
            users++;
        }
    }

    /** @param offeredId empty for a look that does not count as an access */
    private boolean refresh(String offeredId) {
        synchronized (turn) {
            // Once more if the store has gone back to an earlier state, as after a restart from a snapshot.
            for (Store.Reply reply; isValid() && !ending; ) {
                reply = owner.store.ask("open", key, offeredId, values.version(), LEASE_SECONDS);
                if (reply == null) break;
                if (apply(reply)) return true;
            }
            return false;
        }
    }

    private boolean apply(Store.Reply reply) {
        id = reply.text();
        created = reply.number();
        lastAccessed = reply.number();
        int timeout = (int) reply.number();
        if (!timeoutChanged) maxInactiveSeconds = timeout;
        return values.update(reply);
    }

    @Override
    public void save(boolean thoroughly) {
        if (thoroughly || isEdited()) save(false, LEASE_SECONDS);
    }

    private boolean isEdited() {
        return isValid() && !ending && (timeoutChanged || values.isEdited());
    }

    /** @param touch whether the timeout starts anew */
    private void save(boolean touch, int leaseSeconds) {
        if (!isValid() || ending) return;
        SharedValues.Drafts drafts = values.draft();
        if (drafts.values.isEmpty() && !touch && !isEdited()) return;
        synchronized (turn) {
            if (ending) return;
            List<Draft> changes = new ArrayList<>();
            for (Draft draft : drafts.values) {
                if (draft.failure == null) {
                    if (values.isChange(draft)) changes.add(draft);
                } else if (values.forget(draft)) {
                    String what = " session attribute " + draft.name() + " cannot be stored";
                    owner.log.error("the" + what + ": " + draft.failure, null);
                    lose(new Refusal(500, "The" + what + "."));
                }
            }
            if (drafts.group != null && !changes.isEmpty()) changes.add(drafts.group);
            if (touch || timeoutChanged || !changes.isEmpty()) send(changes, touch, leaseSeconds);
        }
    }

    private void send(List<Draft> changes, boolean touch, int leaseSeconds) {
        boolean withTimeout = timeoutChanged;
        timeoutChanged = false;
        List<Object> arguments = new ArrayList<>();
        Collections.addAll(arguments, withTimeout ? maxInactiveSeconds : "", touch || withTimeout ? leaseSeconds : "");
        for (Draft change : changes) Collections.addAll(arguments, change.action(), change.field, change.bytes);
        try {
            Store.Reply reply = owner.store.ask("save", key, arguments.toArray());
            if (reply == null) vanish();
            else values.stored(changes, reply.number(), reply.number());
            if (touch) touchedAt = System.nanoTime();
        } catch (Refusal unavailable) {
            if (changes.isEmpty() && !withTimeout) return;
            values.forgetAll();
            lose(unavailable);
        }
    }

    private Refusal lose(Refusal cause) {
        lostAt = System.nanoTime();
        return loss = cause;
    }

    @Override
    public Refusal lossSince(long nanoTime) {
        return loss != null && lostAt - nanoTime >= 0 ? loss : null;
    }

    @Override
    public void leave(long began) {
        boolean isLast;
        synchronized (lock) {
            isLast = --requests == 0;
        }
        // After a quick request the deadline that it set on entering is right as it is.
        boolean isLeased = maxInactiveSeconds > 0 && maxInactiveSeconds < LEASE_SECONDS;
        finishUse(isLeased || System.nanoTime() - touchedAt > SECOND, isLast ? 0 : LEASE_SECONDS);
    }

    private void finishUse(boolean touch, int leaseSeconds) {
        boolean isCounted = true;
        try {
            for (int round = 1; isCounted; round++) {
                save(touch, leaseSeconds);
                synchronized (lock) {
                    // Another thread may have made an edit meanwhile, and counts on the last user to save it.
                    if (users == 1 && isEdited() && round < MOST_SAVES) continue;
                    if (--users == 0) values.recall();
                    isCounted = false;
                }
            }
        } finally {
            if (isCounted) uncount();
        }
    }

    private void uncount() {
        synchronized (lock) {
            users--;
        }
    }

    /** Begins a call of the app. Returns the time for {@link #endCall} if no request is there to do the work. */
    private long beginCall() {
        synchronized (lock) {
            if (users++ > 0 || ending) return 0;
        }
        long began = System.nanoTime();
        try {
            if (!refresh("") && !ending) vanish();
            checkValid();
            return began;
        } catch (RuntimeException | Error failure) {
            uncount();
            throw failure;
        }
    }

    private void endCall(long began) {
        synchronized (lock) {
            if (users > 1) {
                users--;
                return;
            }
        }
        finishUse(false, 0);
        if (began != 0) checkKept(began);
    }

    /** For the sweep: keeps a session in use from expiring, and drops a copy that has not been used for a while. */
    void tend() {
        long untouched = System.nanoTime() - touchedAt;
        synchronized (lock) {
            if (users == 0 && untouched > KEPT_NANOS) owner.copies.remove(key, this);
            if (requests == 0) return;
        }
        save(false);
        if (maxInactiveSeconds <= 0 || untouched < maxInactiveSeconds * SECOND / 3) return;
        synchronized (turn) {
            synchronized (lock) {
                if (requests == 0 || ending) return;
            }
            send(List.of(), true, LEASE_SECONDS);
        }
    }

    @Override
    String rename() {
        String fresh = key + Native.randomId();
        synchronized (turn) {
            Store.Reply reply = askOrLose("rename", fresh);
            if (reply == null) vanish();
            checkValid();
            String stored = reply.text();
            // The store has the new id already if the operation was sent again, for lack of an answer.
            String old = stored.equals(fresh) ? id : stored;
            id = fresh;
            return old;
        }
    }

    private Store.Reply askOrLose(String operation, Object... arguments) {
        try {
            return owner.store.ask(operation, key, arguments);
        } catch (Refusal unavailable) {
            throw lose(unavailable);
        }
    }

    @Override
    void end() {
        if (!take("now") && !ending) vanish();
    }

    /** False if it is not this instance that ends it. */
    boolean expire() {
        return take("if due");
    }

    /** The store gives a session up once, and whoever gets it tells the listeners. */
    private boolean take(String when) {
        synchronized (turn) {
            Store.Reply reply = ending ? null : askOrLose("take", when, Native.randomId());
            if (reply == null) return false;
            ending = true;
            apply(reply);
        }
        owner.delete(key);
        destroy();
        return true;
    }

    @Override
    void unregister() {
        owner.copies.remove(key, this);
    }

    @Override
    Object get(char kind, String name) {
        long began = beginCall();
        try {
            return values.lend(kind + name);
        } finally {
            endCall(began);
        }
    }

    @Override
    void checkStorable(String name, Object value) {
        if (value instanceof Serializable) return;
        throw new IllegalArgumentException("the session attribute " + name + " cannot be stored: "
                + value.getClass().getName() + " is not Serializable");
    }

    @Override
    Object put(char kind, String name, Object value) {
        long began = beginCall();
        try {
            return values.put(kind + name, value);
        } finally {
            endCall(began);
        }
    }

    @Override
    List<String> names() {
        long began = beginCall();
        try {
            return values.names(ATTRIBUTE);
        } finally {
            endCall(began);
        }
    }

    @Override
    public void setMaxInactiveInterval(int seconds) {
        if (!isValid()) return;
        long began = beginCall();
        synchronized (turn) {
            timeoutChanged |= seconds != maxInactiveSeconds;
            maxInactiveSeconds = seconds;
        }
        endCall(began);
    }

    /** Apps keep sessions in sets, and may be given another copy when the session ends than when it began. */
    @Override
    public boolean equals(Object other) {
        return other instanceof SharedSession session && key.equals(session.key);
    }

    @Override
    public int hashCode() {
        return key.hashCode();
    }
}
