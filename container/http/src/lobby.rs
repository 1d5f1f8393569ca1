//! Where the [guests](crate::guest) of one event loop wait: for a time, for input on a socket, or for another thread.
//!
//! A task of the loop hands those that can go on to the thread that has borrowed it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::guest;
use crate::pool::{Pool, Step};
use crate::worker::Worker;

/// How late an alarm may ring, so that several ring together. The kernel allows itself as much.
const SLACK: Duration = Duration::from_micros(50);

const EVENTS_PER_TURN: usize = 128;

pub struct Lobby {
    /// Watches the timer and the sockets. The loop watches this in turn.
    epoll: OwnedFd,
    /// Tokio's timers round up to whole milliseconds.
    timer: OwnedFd,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By deadline and the worker's address.
    alarms: BTreeMap<(Instant, usize), Arc<Worker>>,
    /// The deadline that the timer is set for.
    next_ring: Option<Instant>,
    readers: FxHashMap<RawFd, Arc<Worker>>,
    woken: Vec<(Pool, Step)>,
    task: Option<Waker>,
    is_closed: bool,
}

impl Lobby {
    /// Must be called within the loop's runtime.
    pub fn open() -> io::Result<Arc<Lobby>> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        epoll::add(&epoll, &timer, token(timer.as_raw_fd()), EventFlags::IN)?;
        let lobby = Arc::new(Lobby { epoll, timer, state: Mutex::default() });
        #[expect(unsafe_code)]
        // SAFETY: the lobby owns that descriptor for as long as it lives.
        let watched = unsafe { AsyncFd::register_with_interest(lobby.clone(), Interest::READABLE) }?;
        tokio::spawn(poll_fn(move |context| -> Poll<()> {
            watched.get_ref().turn(&watched, context);
            Poll::Pending
        }));
        Ok(lobby)
    }

    /// Suspends the calling thread, which is `worker`, until it is woken, the deadline has passed or `input` can be read. It may
    /// also return early. Gives false if it cannot wait here, or was not hosted afterwards.
    pub fn wait(&self, worker: &Arc<Worker>, deadline: Option<Instant>, input: Option<BorrowedFd>) -> bool {
        let alarm = deadline.map(|deadline| (deadline, Arc::as_ptr(worker) as usize));
        let mut state = self.state.lock();
        if state.is_closed || input.is_some_and(|input| !self.add_reader(&mut state, input, worker)) {
            return false;
        }
        let mut task = None;
        if let Some(alarm @ (deadline, _)) = alarm {
            state.alarms.insert(alarm, worker.clone());
            if state.next_ring.is_none_or(|ring| deadline < ring) {
                if deadline > Instant::now() {
                    self.set_timer(&mut state);
                } else {
                    // It only gives way to the others, so the next turn is its own.
                    (state.next_ring, task) = (Some(deadline), state.task.take());
                }
            }
        }
        drop(state);
        task.into_iter().for_each(Waker::wake);
        let stays = guest::suspend();
        let mut state = self.state.lock();
        alarm.and_then(|alarm| state.alarms.remove(&alarm));
        input.and_then(|input| state.readers.remove(&input.as_raw_fd()));
        stays
    }

    /// Has the loop take `step` in its next turn. Any thread may call this.
    pub fn post(&self, pool: Pool, step: Step) {
        let mut state = self.state.lock();
        if state.is_closed {
            drop(state);
            return pool.take_over(step);
        }
        state.woken.push((pool, step));
        let task = state.task.take();
        drop(state);
        task.into_iter().for_each(Waker::wake);
    }

    /// Sends everybody home.
    pub fn close(&self) {
        let state = mem::replace(&mut *self.state.lock(), State { is_closed: true, ..State::default() });
        state.alarms.values().chain(state.readers.values()).for_each(|worker| worker.wake());
    }

    fn add_reader(&self, state: &mut State, input: BorrowedFd, worker: &Arc<Worker>) -> bool {
        let (number, flags) = (input.as_raw_fd(), EventFlags::IN | EventFlags::ONESHOT);
        // A socket stays on the list until it is closed, so a pooled connection is added only once.
        let watch = || {
            epoll::modify(&self.epoll, input, token(number), flags)
                .or_else(|_| epoll::add(&self.epoll, input, token(number), flags))
        };
        !state.readers.contains_key(&number)
            && watch().is_ok()
            && state.readers.insert(number, worker.clone()).is_none()
    }

    /// Sets the timer for the first alarm, which also silences it.
    fn set_timer(&self, state: &mut State) {
        state.next_ring = state.alarms.first_key_value().map(|((deadline, _), _)| *deadline);
        let delay = state.next_ring.map_or(Duration::ZERO, |ring| ring.duration_since(Instant::now()) + SLACK);
        let it_value = Timespec::try_from(delay).expect("the time to an instant fits");
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)
            .expect("the timer and its setting are valid");
    }

    fn turn(&self, watched: &AsyncFd<Arc<Lobby>>, context: &mut Context<'_>) {
        let (mut buffer, mut count) = ([const { MaybeUninit::uninit() }; EVENTS_PER_TURN], 0);
        let mut woken = Vec::new();
        while let Poll::Ready(Ok(mut readiness)) = watched.poll_read_ready(context) {
            if count == EVENTS_PER_TURN {
                context.waker().wake_by_ref();
                break;
            }
            let (events, _) =
                epoll::wait(&self.epoll, &mut buffer[count..], Some(&Timespec::default())).expect("it does not wait");
            let state = self.state.lock();
            woken.extend(events.iter().filter_map(|event| state.readers.get(&(event.data.u64() as RawFd))?.claim()));
            count += events.len();
            if count < EVENTS_PER_TURN {
                readiness.clear_ready();
            }
        }
        let mut state = self.state.lock();
        state.task = Some(context.waker().clone());
        woken.append(&mut state.woken);
        let now = Instant::now();
        if state.next_ring.is_some_and(|ring| ring <= now) {
            let due = state.alarms.extract_if(..=(now, usize::MAX), |_, _| true);
            woken.extend(due.filter_map(|(_, worker)| worker.claim()));
            self.set_timer(&mut state);
        }
        drop(state);
        woken.into_iter().for_each(|(pool, step)| pool.offer(step));
    }
}

impl AsRawFd for Lobby {
    fn as_raw_fd(&self) -> RawFd {
        self.epoll.as_raw_fd()
    }
}

fn token(descriptor: RawFd) -> EventData {
    EventData::new_u64(descriptor as u64)
}
