//! The container or Slurm job that a process runs in.

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Job {
    pub container: Option<String>,
    pub slurm_job: Option<String>,
}

/// Reads the text of `/proc/PID/cgroup`. Every container runtime names a group after a 64-digit id.
pub(crate) fn job_of(groups: &str) -> Job {
    let is_container_id =
        |word: &&str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_number =
        |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    Job {
        container: groups
            .rsplit(['/', '-', '.', ':', '\n'])
            .find(is_container_id)
            .map(str::to_owned),
        slurm_job: groups
            .split(['/', '\n'])
            .filter_map(|part| part.strip_prefix("job_"))
            .find(is_number)
            .map(str::to_owned),
    }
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
}
