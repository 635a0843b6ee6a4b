//! What the other threads and the system's signals tell the supervisor.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};

/// How long after a signal the process ends, whatever it is doing.
#[cfg(unix)]
const LAST_MOMENT: std::time::Duration = std::time::Duration::from_millis(900);

pub struct Events {
    supervisor: Thread,
    pub signalled: AtomicBool,
    pub client_ended: AtomicBool,
    pub server_ended: AtomicBool,
    pub finished: AtomicBool,
    /// Whether a line has come, a child has exited or an alarm has rung since the last tick.
    stirred: AtomicBool,
    /// How many lines are on their way. One can be stuck behind a side that does not read.
    lines: AtomicUsize,
}

impl Events {
    /// Events that wake the calling thread.
    pub fn new() -> Arc<Events> {
        let [signalled, client_ended, server_ended, finished, stirred] = Default::default();
        Arc::new(Events {
            supervisor: thread::current(),
            signalled,
            client_ended,
            server_ended,
            finished,
            stirred,
            lines: AtomicUsize::new(0),
        })
    }

    pub fn raise(&self, event: &AtomicBool) {
        if !event.swap(true, SeqCst) {
            self.supervisor.unpark();
        }
    }

    /// Keeps the supervisor awake while `carry` relays a line.
    pub fn during(&self, carry: impl FnOnce()) {
        self.lines.fetch_add(1, SeqCst);
        self.raise(&self.stirred);
        carry();
        self.lines.fetch_sub(1, SeqCst);
    }

    /// Whether nothing has happened since this was last asked.
    pub fn were_quiet(&self) -> bool {
        !self.stirred.swap(false, SeqCst) && self.lines.load(SeqCst) == 0
    }

    /// Windows sends no signal; there the job object ends the server with us.
    pub fn listen_for_signals(self: &Arc<Self>) -> io::Result<()> {
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGTERM, SIGXFSZ};
            // With a handler, a receipt past the limit on file size is an error and not our end.
            signal_hook::flag::register(SIGXFSZ, Arc::default())?;
            let mut signals =
                signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM, SIGCHLD, SIGIO])?;
            let events = Arc::clone(self);
            thread::Builder::new().spawn(move || {
                for _ in signals
                    .forever()
                    .take_while(|it| [SIGCHLD, SIGIO].contains(it))
                {
                    events.raise(&events.stirred);
                }
                events.raise(&events.signalled);
                // The supervisor can be stuck behind the scan of a huge message. The watchdog then
                // ends the server.
                thread::sleep(LAST_MOMENT);
                if !events.finished.load(SeqCst) {
                    std::process::exit(0);
                }
            })?;
        }
        Ok(())
    }
}
