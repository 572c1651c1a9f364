//! `accelinfo targets`

use accelinfo::{Build, Compatibility, CudaVersion, Note, Survey, Targets, Verdict};
use clap::Args;
use serde::Serialize;

use crate::args::Machine;
use crate::failure::{Answer, Failure, Outcome};
use crate::output::grid::{Column, Grid};
use crate::output::text::{Line, Tone};
use crate::output::{self, machine, notes, units};

const EXAMPLES: &str = "\
Examples:
  accelinfo targets --check '7.5;8.0;9.0+PTX' --cuda 12.8
  accelinfo targets --check \"$(python -c 'import torch; print(torch.cuda.get_arch_list())')\"";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Say whether a build with these targets runs on every GPU of their vendor, and exit 1 if not
    #[arg(long, value_name = "LIST")]
    check: Option<Build>,
    /// The CUDA toolkit that made the build
    #[arg(long, value_name = "VERSION", requires = "check")]
    cuda: Option<CudaVersion>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    simulated: bool,
    #[serde(flatten)]
    targets: &'a Targets,
    check: Option<&'a Check>,
    notes: &'a [Note],
}

#[derive(Serialize)]
struct Check {
    ok: bool,
    verdicts: Vec<Verdict>,
}

pub fn run(options: Options, machine: &Machine) -> Outcome {
    let survey = machine
        .builder()
        .wake(true)
        .build()?
        .monitor()
        .survey_within(machine.wait());
    let targets = survey.targets();
    let build = options.check.map(|build| build.with_cuda(options.cuda));
    let check = build.as_ref().map(|build| {
        let verdicts = build.check(&survey);
        Check {
            ok: !verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.runs.is_usable()),
            verdicts,
        }
    });
    let explains_a_gap = |note: &&Note| match note.device {
        Some(id) => targets.unknown.contains(&id),
        None => {
            note.is_driver_fault()
                || targets
                    .unknown
                    .iter()
                    .any(|id| Some(id.vendor) == note.vendor)
        }
    };
    let notes: Vec<Note> = survey
        .notes
        .iter()
        .filter(explains_a_gap)
        .cloned()
        .collect();

    let is_unlisted = |note: &&Note| {
        note.is_driver_fault()
            && !survey
                .devices
                .iter()
                .any(|device| Some(device.vendor) == note.vendor)
    };
    if let Some(fault) = notes.iter().find(is_unlisted) {
        return Err(Failure::Work(format!(
            "cannot tell what is installed: {fault}"
        )));
    }

    if options.json {
        output::print_json(&Document {
            schema: output::SCHEMA,
            simulated: survey.simulated,
            targets: &targets,
            check: check.as_ref(),
            notes: &notes,
        })?;
    } else {
        let width = output::width();
        let body = build.as_ref().zip(check.as_ref()).map_or_else(
            || target_lines(&targets),
            |(build, check)| verdict_lines(&survey, build, check, width),
        );
        output::print_lines(
            &[
                machine::heading(&survey, width),
                vec![Line::default()],
                body,
                notes::section(&notes, width),
            ]
            .concat(),
        )?;
    }
    Ok(check.map_or(Answer::Yes, |check| check.ok.into()))
}

fn target_lines(targets: &Targets) -> Vec<Line> {
    let unknown = (!targets.unknown.is_empty()).then(|| units::ids(&targets.unknown));
    let facts = [
        targets
            .torch_cuda_arch_list
            .as_ref()
            .map(|list| format!("TORCH_CUDA_ARCH_LIST=\"{list}\"")),
        targets
            .pytorch_rocm_arch
            .as_ref()
            .map(|list| format!("PYTORCH_ROCM_ARCH=\"{list}\"")),
        targets
            .cuda_version
            .as_ref()
            .map(|version| format!("The driver supports CUDA up to {version}.")),
        targets
            .rocm_version
            .as_ref()
            .map(|version| format!("ROCm {version} is installed.")),
        unknown
            .map(|ids| format!("The architecture of {ids} is unknown, and so not in these lists.")),
    ];
    let lines: Vec<Line> = facts.into_iter().flatten().map(Line::plain).collect();
    if lines.is_empty() {
        vec![Line::plain(
            "No NVIDIA or AMD GPU is installed: no CUDA or ROCm build is needed.",
        )]
    } else {
        lines
    }
}

fn verdict_lines(survey: &Survey, build: &Build, check: &Check, width: usize) -> Vec<Line> {
    if check.verdicts.is_empty() {
        return vec![Line::toned(
            format!(
                "No {} GPU is installed, so this build has nothing to run on.",
                build.vendor()
            ),
            Tone::Bad,
        )];
    }
    let mut grid = Grid::new([
        Column::left("DEVICE"),
        Column::left("NAME").shrinks_to(12),
        Column::left("ARCH"),
        Column::left("THIS BUILD"),
    ]);
    let mut reasons: Vec<Note> = Vec::new();
    for verdict in &check.verdicts {
        let Some(device) = survey
            .devices
            .iter()
            .find(|device| device.id == verdict.device)
        else {
            continue;
        };
        let tone = match verdict.runs {
            Compatibility::Native => Tone::Good,
            Compatibility::Ptx => Tone::Warn,
            _ => Tone::Bad,
        };
        grid.push([
            Line::plain(device.id),
            Line::plain(device.short_name()),
            Line::plain(units::or_unknown(device.arch_label())),
            Line::toned(verdict.runs, tone),
        ]);
        reasons.push(Note::new(accelinfo::NoteKind::Info, &verdict.reason).with_device(device.id));
    }
    let verdict = match check.ok {
        true => Line::toned("This build runs on every GPU.", Tone::Good),
        false => Line::toned("This build cannot be relied on here.", Tone::Bad),
    };
    [
        grid.lines(width),
        notes::section(&reasons, width),
        vec![verdict],
    ]
    .concat()
}
