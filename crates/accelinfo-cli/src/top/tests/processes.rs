//! Selecting a process, and what can be done with it.

use accelinfo::{ParentProcess, Process};

use super::*;

fn process(snapshot: &mut Snapshot, device: usize) -> &mut Process {
    &mut snapshot.devices[device].processes.as_mut().unwrap()[0]
}

/// The job on the fifth GPU runs in a pod, under a shell, and has stopped working.
fn with_an_idle_holder() -> Snapshot {
    let mut snapshot = readings("dgx-h100", 0, None, 1).remove(0);
    let holder = process(&mut snapshot, 4);
    holder.idle_seconds = Some(1500);
    holder.utilization_percent = Some(0.0);
    holder.cpu_percent = Some(0.0);
    holder.slurm_job = None;
    holder.pod = Some("notebook-0".to_owned());
    holder.namespace = Some("vision".to_owned());
    let mut parent = ParentProcess::default();
    parent.pid = 24001;
    parent.arguments = Some(
        ["sh", "-c", "./sweep.sh; sleep 1"]
            .map(str::to_owned)
            .to_vec(),
    );
    holder.parents = Some(vec![parent]);
    snapshot
}

fn replace(app: &mut App, snapshot: Snapshot) {
    let inbox = Inbox::default();
    inbox.put_node(Node::up(String::new(), snapshot));
    app.receive(inbox.take());
}

#[test]
fn a_process_is_selected_and_opened() {
    let mut app = machine(vec![with_an_idle_holder()]);
    press(&mut app, "jpjjj");
    let screen = render(&app, 80, 24);
    assert!(
        highlighted_text(&screen).starts_with("nvidia:4  24730"),
        "{screen}"
    );
    insta::assert_snapshot!("selected", screen);
    press(&mut app, "\n");
    insta::assert_snapshot!("opened", render(&app, 80, 24));
    press(&mut app, "\x1b\x1b");
    assert_eq!(highlighted_text(&render(&app, 80, 24)), "nvidia:1");
    press(&mut app, "/inactive batch-size\n");
    assert_eq!(app.listed_processes().len(), 1);
}

#[test]
fn the_selection_stays_on_its_process_and_never_slides_to_another() {
    let mut snapshot = with_an_idle_holder();
    let mut app = machine(vec![snapshot.clone()]);
    press(&mut app, "pjj");
    let selected = |app: &App| app.process().map(|row| row.process.pid);
    snapshot.devices[0].processes = Some(Vec::new());
    replace(&mut app, snapshot.clone());
    assert_eq!(selected(&app), Some(27203));
    snapshot.devices[2].processes = Some(Vec::new());
    replace(&mut app, snapshot);
    assert_eq!(selected(&app), None);
    press(&mut app, "K");
    assert!(last_row(&render(&app, 80, 24)).starts_with("Select a process first"));
}

#[test]
fn no_signal_is_offered_for_a_process_that_is_not_this_machine_s() {
    let mut from_json = with_an_idle_holder();
    from_json.simulated = false;
    for (mut app, keys, reason) in [
        (machine(vec![with_an_idle_holder()]), "pK", "simulated"),
        (machine(vec![from_json]), "pT", "another namespace"),
        (cluster(1), "\npI", "another machine"),
        (super::replay::of_seconds(&[0]), "pK", "replay"),
    ] {
        press(&mut app, keys);
        let footer = last_row(&render(&app, 80, 24));
        assert!(
            app.unconfirmed.is_none() && footer.contains(reason),
            "{footer}"
        );
    }
}

#[test]
fn a_cluster_shows_idle_memory_by_user_and_finds_commands_and_jobs() {
    let mut other = readings("dgx-h100", 0, None, 1).remove(0);
    process(&mut other, 0).command = Some("blender".to_owned());
    process(&mut other, 0).slurm_job = Some("987654".to_owned());
    let inbox = Inbox::default();
    inbox.put_fleet(Fleet::of(vec![
        Node::up("a:9777".to_owned(), with_an_idle_holder()),
        Node::up("b:9777".to_owned(), other),
    ]));
    let mut app = App::for_cluster();
    app.receive(inbox.take());
    insta::assert_snapshot!("idle_by_user", render(&app, 80, 24));
    for (word, address) in [
        ("Blender", "b:9777"),
        ("987654", "b:9777"),
        ("notebook-0", "a:9777"),
    ] {
        press(&mut app, &format!("\x1b/{word}\n"));
        let found = app.listed_nodes();
        assert_eq!((found.len(), found[0].node.address.as_str()), (1, address));
    }
}

proptest! {
    #![proptest_config(testkit::seeded(200))]

    #[test]
    fn any_keys_among_the_processes_draw(keys in "p[pjkGsrdK/y\n\x1b\x0c]{0,8}", width in 1..200u16, height in 1..60u16) {
        let mut app = machine(vec![with_an_idle_holder()]);
        press(&mut app, &keys);
        let screen = render(&app, width, height);
        prop_assert_eq!(last_row(&screen), last_row(&render(&app, width, 1)));
        prop_assert!(app.unconfirmed.is_none());
    }
}

#[test]
fn paging_past_the_end_of_a_long_command_does_not_delay_the_way_back() {
    let mut snapshot = with_an_idle_holder();
    process(&mut snapshot, 0).arguments = Some((0..300).map(|n| format!("--option-{n}")).collect());
    let mut app = machine(vec![snapshot]);
    press(&mut app, "p\n");
    for _ in 0..60 {
        input::handle(&mut app, KeyCode::PageDown.into());
    }
    let at_the_end = render(&app, 80, 24);
    input::handle(&mut app, KeyCode::PageUp.into());
    assert_ne!(render(&app, 80, 24), at_the_end);
}
