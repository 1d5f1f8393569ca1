package serval.session;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** What the successive generations of one app share. It holds nothing of a generation that has left. */
final class Lineage {
    /** Sessions, and changes to sessions, that the newest generation has not picked up yet. */
    final Map<String, Snapshot> waiting = new ConcurrentHashMap<>();
    /** Oldest first. */
    private volatile MemorySessions[] members = new MemorySessions[0];

    synchronized void found(MemorySessions first) {
        members = new MemorySessions[] {first};
    }

    /** False if every earlier member has left. */
    synchronized boolean succeed(MemorySessions heir) {
        if (members.length == 0) return false;
        MemorySessions[] more = Arrays.copyOf(members, members.length + 1);
        more[members.length] = heir;
        members = more;
        return true;
    }

    /** Returns whether it was the last member. */
    synchronized boolean leave(MemorySessions member) {
        int place = Arrays.asList(members).indexOf(member);
        if (place < 0) return false;
        MemorySessions[] fewer = Arrays.copyOf(members, members.length - 1);
        System.arraycopy(members, place + 1, fewer, place, fewer.length - place);
        members = fewer;
        return fewer.length == 0;
    }

    boolean isQuiet() {
        return members.length <= 1 && waiting.isEmpty();
    }

    boolean isNewest(MemorySessions member) {
        MemorySessions[] all = members;
        return all.length > 0 && all[all.length - 1] == member;
    }

    boolean hasHeir(MemorySessions member) {
        MemorySessions[] all = members;
        int place = Arrays.asList(all).indexOf(member);
        return place >= 0 && place < all.length - 1;
    }

    MemorySessions[] olderThan(MemorySessions member) {
        MemorySessions[] all = members;
        return Arrays.copyOf(all, Math.max(0, Arrays.asList(all).indexOf(member)));
    }

    void publish(Snapshot snapshot) {
        for (Snapshot earlier; (earlier = waiting.putIfAbsent(snapshot.id, snapshot)) != null; ) {
            if (waiting.replace(snapshot.id, earlier, earlier.followedBy(snapshot))) return;
        }
    }
}
