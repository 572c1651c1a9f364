//! `accelinfo top`

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use crate::args::{self, Machine};
use crate::failure::{Answer, Failure, Outcome};
use crate::sources::{ClusterOptions, Inbox, Node, local};
use crate::top::{self, App};

#[derive(Args)]
#[command(
    after_help = "Press ? inside for the keys.\n\nExamples:\n  accelinfo top --hosts 'node[01-16]'\n  accelinfo top --prometheus http://monitor:9090"
)]
pub struct Options {
    /// The time between readings [default: 1s here, 2s for hosts, 5s for Prometheus]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    interval: Option<Duration>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(options: &Options, machine: &Machine) -> Outcome {
    let cluster = options.cluster.open(machine.timeout)?;
    let probe = machine.builder().build()?;
    if !io::stdout().is_terminal() {
        return Err(Failure::Input(
            "top needs a terminal; for scripts and pipes, use `accelinfo status`".to_owned(),
        ));
    }
    let inbox = Arc::<Inbox>::default();
    let app = match cluster {
        Some(cluster) => {
            cluster.keep_polling(options.interval, Arc::clone(&inbox))?;
            App::for_cluster()
        }
        None => {
            let (interval, inbox) = (
                options.interval.unwrap_or(Duration::from_secs(1)),
                Arc::clone(&inbox),
            );
            local::keep_sampling(
                probe.monitor(),
                interval,
                machine.timeout,
                move |snapshot| inbox.put_node(Node::up(String::new(), snapshot)),
            )?;
            App::for_one_machine()
        }
    };
    top::run(app, &inbox).map_err(Failure::cannot("use the terminal"))?;
    Ok(Answer::Yes)
}
