package serval.container;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import java.util.ArrayList;
import java.util.List;
import serval.bridge.Native;
import serval.text.Paths;

/**
 * The asynchronous life of a request.
 *
 * <pre>
 * IDLE --startAsync--> WAITING --complete--> COMPLETING --> COMPLETE
 *   ^                     |
 *   +---- DISPATCHING <---+ dispatch        A dispatch that returns in IDLE completes the request.
 * </pre>
 *
 * A timeout or a failure tells the listeners. Unless one of them completes or dispatches, the error page follows.
 */
public final class Async extends Events implements AsyncContext {
    private static final long DEFAULT_TIMEOUT_MILLIS = 30_000;
    private static final int NEW_CYCLE = 0;

    private enum State {
        IDLE,
        WAITING,
        DISPATCHING,
        COMPLETING,
        COMPLETE
    }

    private record Subscriber(AsyncListener listener, ServletRequest request, ServletResponse response) {}

    private State state = State.IDLE;
    /** Whether a call of the container into the app is under way. Completion and dispatch wait for it to return. */
    private boolean inDispatch = true;

    private List<Subscriber> subscribers = new ArrayList<>();
    private volatile ServletRequest request;
    private volatile ServletResponse response;
    private volatile long timeout;
    private long timer;
    private long deadline;
    private Dispatcher target;
    /** Where the container last sent the request. */
    private Dispatcher lastTarget;

    Async(Exchange exchange) {
        super(exchange);
    }

    void startCycle(ServletRequest newRequest, ServletResponse newResponse) {
        List<Subscriber> earlier;
        synchronized (lock) {
            if (state != State.IDLE || !inDispatch) {
                throw new IllegalStateException("startAsync is allowed once in each dispatch");
            }
            if (exchange.response.output().isClosed()) throw new IllegalStateException("the response has been closed");
            exchange.response.output().share();
            state = State.WAITING;
            request = newRequest;
            response = newResponse;
            timeout = DEFAULT_TIMEOUT_MILLIS;
            earlier = subscribers;
            subscribers = new ArrayList<>();
        }
        tell(earlier, NEW_CYCLE, null);
    }

    boolean isStarted() {
        synchronized (lock) {
            return state == State.WAITING || inDispatch && (state == State.DISPATCHING || state == State.COMPLETING);
        }
    }

    void firstDispatchReturned(Throwable failure) {
        try {
            dispatchReturned(failure);
        } catch (Throwable thrown) {
            end();
            throw thrown;
        }
        run();
    }

    private void dispatchReturned(Throwable failure) {
        if (failure != null) {
            recover(FAILURE, failure);
            return;
        }
        synchronized (lock) {
            inDispatch = false;
            if (state == State.IDLE || state == State.WAITING && exchange.response.isErrorPending()) {
                moveTo(State.COMPLETING, END);
            }
            if (state != State.WAITING) return;
            // Each cycle hears of it, even if the client left during an earlier one.
            Native.onDisconnect(exchange.id, trigger(FAILURE));
            if (timeout <= 0) return;
            deadline = System.nanoTime() + Math.min(timeout, Long.MAX_VALUE >> 22) * 1_000_000;
            timer = Native.schedule(exchange.app.generation, trigger(TIMEOUT), timeout);
        }
    }

    @Override
    void handle(int event, Throwable problem) {
        if (event == END) {
            finish();
        } else if (event == DISPATCH) {
            redispatch();
        } else if (isWaitingFor(event)) {
            if (event == FAILURE) tellStreamListeners(problem);
            recover(event == FAILURE ? FAILURE : TIMEOUT, event == FAILURE ? problem : null);
        } else if (event == FAILURE) {
            untold(problem);
        }
    }

    /** The timer of an earlier cycle may have gone off just as that cycle ended. */
    private boolean isWaitingFor(int event) {
        synchronized (lock) {
            return state == State.WAITING && (event != TIMEOUT || timer != 0 && System.nanoTime() - deadline >= 0);
        }
    }

    private void redispatch() {
        synchronized (lock) {
            state = State.IDLE;
            inDispatch = true;
            lastTarget = target;
        }
        exchange.response.output().lock.follow();
        Throwable failure = null;
        try {
            lastTarget.dispatch(DispatcherType.ASYNC, request, response);
        } catch (Throwable thrown) {
            failure = thrown;
        }
        dispatchReturned(failure);
    }

    private void recover(int event, Throwable failure) {
        boolean wasSettled;
        synchronized (lock) {
            if (state == State.IDLE) state = State.WAITING;
            wasSettled = state != State.WAITING;
            inDispatch = true;
        }
        tell(subscribers(), event, failure);
        if (isWaiting() || wasSettled && event == FAILURE && state == State.COMPLETING) {
            Response own = exchange.response;
            own.output().takeOver();
            if (failure == null && !own.isErrorPending() && own.reopen(false)) own.markError(500, null);
            exchange.report(failure);
        } else if (failure != null) {
            exchange.app.errorPages.log(exchange, failure);
        }
        synchronized (lock) {
            inDispatch = false;
            if (state == State.WAITING) moveTo(State.COMPLETING, END);
        }
    }

    private boolean isWaiting() {
        synchronized (lock) {
            return state == State.WAITING;
        }
    }

    private void finish() {
        exchange.response.output().lock.follow();
        exchange.report(null);
        tell(subscribers(), END, null);
        synchronized (lock) {
            state = State.COMPLETE;
        }
        if (exchange.finish(true)) end();
        else fallSilent();
    }

    private void moveTo(State next, int event) {
        state = next;
        if (timer != 0) Native.cancel(timer);
        timer = 0;
        signal(event);
    }

    private List<Subscriber> subscribers() {
        synchronized (lock) {
            return new ArrayList<>(subscribers);
        }
    }

    private void tell(List<Subscriber> audience, int kind, Throwable failure) {
        for (Subscriber subscriber : audience) {
            AsyncEvent event = new AsyncEvent(this, subscriber.request, subscriber.response, failure);
            try {
                switch (kind) {
                    case END -> subscriber.listener.onComplete(event);
                    case TIMEOUT -> subscriber.listener.onTimeout(event);
                    case FAILURE -> subscriber.listener.onError(event);
                    default -> subscriber.listener.onStartAsync(event);
                }
            } catch (Throwable thrown) {
                exchange.app.log.error("an async listener failed", thrown);
            }
        }
    }

    @Override
    public void complete() {
        synchronized (lock) {
            if (state == State.COMPLETING || state == State.COMPLETE) return;
            checkWaiting();
            moveTo(State.COMPLETING, END);
        }
    }

    private void checkWaiting() {
        if (state != State.WAITING) {
            throw new IllegalStateException("the request has already been completed or dispatched");
        }
    }

    @Override
    public void dispatch() {
        if (request != exchange.request && request instanceof HttpServletRequest http) {
            dispatch(http.getRequestURI().substring(http.getContextPath().length()));
        } else if (lastTarget != null) {
            dispatch(lastTarget);
        } else {
            String uri = exchange.request.getRequestURI();
            String prefix = exchange.request.getContextPath();
            dispatch(
                    uri.startsWith(prefix + "/")
                            ? uri.substring(prefix.length())
                            : Paths.encode(exchange.request.head.path()));
        }
    }

    @Override
    public void dispatch(String path) {
        dispatch(exchange.app.context, path);
    }

    @Override
    public void dispatch(ServletContext context, String path) {
        if (!(context.getRequestDispatcher(path) instanceof Dispatcher found)) {
            throw new IllegalArgumentException("cannot dispatch to " + path);
        }
        dispatch(found);
    }

    private void dispatch(Dispatcher next) {
        synchronized (lock) {
            checkWaiting();
            target = next;
            moveTo(State.DISPATCHING, DISPATCH);
        }
    }

    @Override
    public void start(Runnable task) {
        checkIncomplete();
        Native.execute(exchange.app.generation, new Runnable() {
            @Override
            public void run() {
                try {
                    task.run();
                } catch (Throwable thrown) {
                    if (isWaiting()) fail(thrown);
                    else exchange.app.errorPages.log(exchange, thrown);
                }
            }
        });
    }

    private void checkIncomplete() {
        synchronized (lock) {
            if (state == State.COMPLETE) throw new IllegalStateException("the request has been completed");
        }
    }

    @Override
    public ServletRequest getRequest() {
        checkIncomplete();
        return request;
    }

    @Override
    public ServletResponse getResponse() {
        checkIncomplete();
        return response;
    }

    @Override
    public boolean hasOriginalRequestAndResponse() {
        return request == exchange.request && response == exchange.response;
    }

    @Override
    public void addListener(AsyncListener listener) {
        addListener(listener, null, null);
    }

    @Override
    public void addListener(AsyncListener listener, ServletRequest suppliedRequest, ServletResponse suppliedResponse) {
        synchronized (lock) {
            checkIncomplete();
            subscribers.add(new Subscriber(listener, suppliedRequest, suppliedResponse));
        }
    }

    @Override
    public <T extends AsyncListener> T createListener(Class<T> type) throws ServletException {
        return exchange.app.components.create(type);
    }

    @Override
    public void setTimeout(long millis) {
        synchronized (lock) {
            if (!inDispatch) {
                throw new IllegalStateException(
                        "the timeout must be set before the dispatch that called startAsync returns");
            }
            timeout = millis;
        }
    }

    @Override
    public long getTimeout() {
        return timeout;
    }
}
