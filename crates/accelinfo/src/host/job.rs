//! The container or Slurm job that a process runs in.

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Job {
    pub container: Option<String>,
    pub slurm_job: Option<String>,
}

/// Ends the name of the group that holds Slurm's jobs. A node's name can come before it.
pub(crate) const SLURM_SCOPE: &str = "slurmstepd.scope";

impl Job {
    /// A cgroup's path that [`job_of`] reads as this job, and that tells nothing else.
    pub fn group_path(&self) -> String {
        let mut parts = Vec::new();
        match &self.slurm_job {
            Some(id) if is_sluid(id) => parts.push(format!("{SLURM_SCOPE}/{id}")),
            Some(number) => parts.push(format!("job_{number}")),
            None => {}
        }
        parts.extend(self.container.clone());
        format!("/{}", parts.join("/"))
    }
}

/// Reads the text of `/proc/PID/cgroup`.
pub(crate) fn job_of(groups: &str) -> Job {
    Job {
        container: container(groups).map(str::to_owned),
        slurm_job: slurm_job(groups).map(str::to_owned),
    }
}

/// Every container runtime names a group after a 64-digit id.
fn container(groups: &str) -> Option<&str> {
    groups
        .rsplit(['/', '-', '.', ':', '\n'])
        .find(|word| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A job's group is `job_42`, or since Slurm 26.05 its SLUID, from which no number can be derived.
fn slurm_job(groups: &str) -> Option<&str> {
    let mut parent = "";
    for part in groups.split(['/', '\n']) {
        if let Some(number) = part.strip_prefix("job_")
            && !number.is_empty()
            && number.bytes().all(|byte| byte.is_ascii_digit())
        {
            return Some(number);
        }
        if parent.ends_with(SLURM_SCOPE) && is_sluid(part) {
            return Some(part);
        }
        parent = part;
    }
    None
}

/// Whether `name` is an `s` and 13 digits of Crockford's base 32, as in `s5K1KKYAYG5D00`.
fn is_sluid(name: &str) -> bool {
    const DIGITS: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    let Some(digits) = name.strip_prefix('s') else {
        return false;
    };
    digits.len() == 13 && digits.chars().all(|digit| DIGITS.contains(digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_and_jobs_are_found_in_each_layout() {
        let id = "ab12".repeat(16);
        for path in [
            format!("/system.slice/docker-{id}.scope"),
            format!("/docker/{id}"),
            format!("/kubepods.slice/cri-containerd-{id}.scope"),
        ] {
            assert_eq!(
                job_of(&format!("0::{path}\n")).container.as_ref(),
                Some(&id),
                "{path}"
            );
        }
        for line in [
            "0::/system.slice/slurmstepd.scope/job_42/step_0\n",
            "4:memory:/slurm/uid_1000/job_42\n",
        ] {
            assert_eq!(
                job_of(line),
                Job {
                    container: None,
                    slurm_job: Some("42".into())
                }
            );
        }
        assert_eq!(
            job_of("0::/user.slice/user-1000.slice/job_queue.scope\n"),
            Job::default()
        );
    }

    #[test]
    fn a_sluid_names_a_job_only_in_slurm_s_scope() {
        for path in [
            "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0",
            "/hpc.slice/node7_slurmstepd.scope/s5K1KKYAYG5D00",
        ] {
            let job = job_of(&format!("0::{path}\n"));
            assert_eq!(job.slurm_job.as_deref(), Some("s5K1KKYAYG5D00"), "{path}");
            assert_eq!(job_of(&job.group_path()), job);
        }
        for path in [
            "/system.slice/slurmstepd.scope/system",
            "/system.slice/slurmstepd.scope/s5K1KKYAYG5D0",
            "/system.slice/slurmstepd.scope/s5K1KKYAYG5DU0",
            "/user.slice/s5K1KKYAYG5D00",
        ] {
            assert_eq!(job_of(&format!("0::{path}\n")), Job::default(), "{path}");
        }
    }
}
