//! Who spoke when, the tracks' names, and what was decided.

use serde_json::json;

use crate::{
    desk::{TURNS, desk},
    scenes::{mixture, save, save_mono},
    shell::{Ran, Shell, of_each},
};

const NAMES: [&str; 3] = ["the host.wav", "anna.wav", "ben.wav"];

fn at_a_desk(arguments: &str) -> (Shell, Ran) {
    let shell = Shell::new();
    NAMES.iter().zip(desk().rows()).for_each(|(name, row)| save_mono(shell.path(name), row));
    let ran = Ran::of(shell.command(arguments).args(NAMES));
    assert_eq!(ran.status, 0, "{}", ran.messages);
    (shell, ran)
}

/// The speaker, start and end of each record, which must be well formed and be in the labels too.
fn turns(shell: &Shell) -> Vec<(String, f64, f64)> {
    let (rttm, labels) = (shell.text("out/turns.rttm"), shell.text("out/turns.txt"));
    assert_eq!(rttm.lines().count(), labels.lines().count());
    let turn = |(record, label): (&str, &str)| {
        let ["SPEAKER", "the_host", "1", start, length, "<NA>", "<NA>", speaker, "<NA>", "<NA>"] =
            record.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{record}")
        };
        let [start, length] = [start, length].map(|field| field.parse::<f64>().unwrap());
        assert_eq!(label.replace(' ', "_"), format!("{start:.3}\t{:.3}\t{speaker}", start + length));
        (speaker.to_owned(), start, start + length)
    };
    rttm.lines().zip(labels.lines()).map(turn).collect()
}

#[test]
fn each_talkers_turns_are_under_their_tracks_stem_with_overlap() {
    for (command, speakers) in
        [("separate", ["source-1", "source-2", "source-3"]), ("debleed", ["the_host", "anna", "ben"])]
    {
        let (shell, ran) = at_a_desk(&format!("{command} -o out --report"));
        let (turns, manifest, page) = (turns(&shell), shell.manifest("out"), shell.text("out/report.html"));
        assert_eq!(of_each(&manifest["tracks"], "name"), json!(["the host", "anna", "ben"]));
        for (track, (speaker, truth)) in speakers.iter().zip(TURNS).enumerate() {
            let own: Vec<_> = turns.iter().filter(|turn| turn.0 == *speaker).collect();
            assert!(own.iter().all(|turn| turn.1 > truth.start - 0.1 && turn.2 < truth.end + 0.1), "{turns:?}");
            let seconds: f64 = own.iter().map(|turn| turn.2 - turn.1).sum();
            assert!(seconds > 0.5 * (truth.end - truth.start), "{turns:?}");
            assert!((manifest["tracks"][track]["speaking_seconds"].as_f64().unwrap() - seconds).abs() < 0.002);
            let named = if command == "separate" { format!(" ({})", NAMES[track]) } else { String::new() };
            ran.says(&format!("at microphone {}{named}, heard for {seconds:.1} s", track + 1));
            let bars: String = own.iter().map(|turn| format!("M{0:.3} 0H{1:.3}V1H{0:.3}z", turn.1, turn.2)).collect();
            assert!(page.contains(&format!("d=\"{bars}\"")) && page.contains("<bdi>anna"));
        }
        assert!(turns.windows(2).all(|pair| pair[0].1 <= pair[1].1));
        assert!(turns.windows(2).any(|pair| pair[1].1 < pair[0].2), "no overlap in {turns:?}");
    }
}

#[test]
fn close_microphones_are_recognised_unless_the_layout_is_given() {
    let (shell, ran) = at_a_desk("separate -o out --report");
    ran.says("taken as close ones: ").says("less the bleed");
    let decisions = &shell.manifest("out")["decisions"];
    assert_eq!(json!([decisions["layout"], decisions["debled"]]), json!(["close", true]));
    let page = shell.text("out/report.html");
    assert!(page.contains("taken as close ones") && page.contains("--together") && !page.contains("--window"));

    let (shell, ran) = at_a_desk("separate -o out --layout array");
    ran.says("taken as an array, as asked");
    let manifest = shell.manifest("out");
    assert_eq!(json!([manifest["settings"]["layout"], manifest["decisions"]["debled"]]), json!(["array", false]));
}

#[test]
fn tracks_that_share_a_microphone_do_not_have_its_name() {
    let shell = Shell::new();
    save(shell.path("in/take.wav"), mixture(1, 2).view());
    shell.run("separate in/take.wav -o out", 0).says("taken as an array.").says("at microphone 1, heard for");
    assert_eq!(of_each(&shell.manifest("out")["tracks"], "name"), json!([null, null]));

    shell.run("batch in -o all", 0);
    shell.run("batch in -o all --format f32", 0).says("1 unchanged");
    shell.run("batch in -o all --layout close", 0).says("1 done");
    assert_eq!(shell.manifest("all/take.wav")["decisions"]["layout"], "close");
}

#[test]
fn labels_of_the_users_own_are_kept_without_force() {
    let shell = Shell::new();
    save(shell.path("take.wav"), mixture(1, 2).view());
    shell.put("out/turns.txt", "mine");
    shell.run("separate take.wav -o out", 1).says("turns.txt: the file exists already");
    assert_eq!(shell.text("out/turns.txt"), "mine");
}
