//! The signals that the view acts on. Each only sets a flag, which the loop looks at.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag::register;

#[derive(Default)]
pub struct Signals {
    pub quit: Arc<AtomicBool>,
    #[cfg(unix)]
    pub suspend: Arc<AtomicBool>,
    #[cfg(unix)]
    pub continued: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let signals = Self::default();
        for &signal in TERM_SIGNALS {
            register(signal, Arc::clone(&signals.quit))?;
        }
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGCONT, SIGHUP, SIGTSTP};

            register(SIGHUP, Arc::clone(&signals.quit))?;
            register(SIGTSTP, Arc::clone(&signals.suspend))?;
            register(SIGCONT, Arc::clone(&signals.continued))?;
        }
        Ok(signals)
    }
}
