//! The results of a listening test, from scripted answers.

use std::fs;

use super::{
    RATE, Shell,
    client::{TWO_TOOLS, Test},
};

fn rows(shell: &Shell, name: &str) -> Vec<Vec<String>> {
    let mut file = csv::Reader::from_path(shell.path("listening").join(name)).unwrap();
    file.records().map(|record| record.unwrap().iter().skip(1).map(String::from).collect()).collect()
}

/// n, the mean and the interval's ends.
fn figures(shell: &Shell, table: &str, condition: &str) -> String {
    rows(shell, "results.csv").iter().find(|row| row[..2] == [table, condition]).unwrap()[2..].join(" ")
}

/// The top rating for all but the anchors.
fn careful(condition: &str) -> u8 {
    if condition.starts_with("anchor") { 30 } else { 100 }
}

/// Adds a copy of the take, with the tracks of `tools`.
fn copy_take(shell: &Shell, name: &str, tools: &[&str]) {
    for folder in tools.iter().chain(&["takes"]) {
        for (file, content) in shell.contents(folder).into_iter().filter(|(file, _)| file.starts_with("take")) {
            shell.put(&format!("{folder}/{}", file.replace("take", name)), content);
        }
    }
}

#[test]
fn means_have_students_interval_and_leave_out_training() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    assert!(shell.run("listen --results", 0).out.contains("Nobody has rated"));
    for (name, ratings) in [("a", [0, 60, 70]), ("b", [0, 80, 90])] {
        test.answer(&test.enrol(name), 3, "", |step, condition| {
            if condition == "good" || step == 0 { ratings[step] } else { careful(condition) }
        });
    }
    // s = 12.91, and t = 3.182 for 3 degrees of freedom.
    assert_eq!(figures(&shell, "mushra", "good"), "4 75.00 54.46 95.54");
    assert_eq!(figures(&shell, "mushra", "poor"), "4 100.00 100.00 100.00");
    let text = shell.run("listen --results", 0).out;
    assert!(text.contains("2 of 2 listeners") && text.contains("54.5 to 95.5"), "{text}");
    assert!(shell.text("listening/results.html").contains("54.5 to 95.5"));
}

#[test]
fn a_listener_who_misses_the_reference_in_more_than_15_per_cent_is_left_out() {
    let shell = Shell::with_take(RATE, 1);
    (1..10).for_each(|copy| copy_take(&shell, &format!("copy{copy}"), &["good", "poor"]));
    let test = Test::start(&shell, TWO_TOOLS);
    for (name, misses, rating) in [("careful", 3, 70), ("careless", 4, 10)] {
        test.answer(&test.enrol(name), 21, "", |step, condition| match condition {
            "hidden reference" if step <= misses => 89,
            "hidden reference" => 90,
            _ => rating,
        });
    }
    let text = shell.run("listen --results", 0).out;
    let remark = "careless is left out for rating the hidden reference under 90 in 4 of 20 trials";
    assert!(text.contains("1 of 2 listeners") && text.contains(remark), "{text}");
    assert!(shell.text("listening/results.html").contains(remark));
    assert_eq!(figures(&shell, "mushra", "good"), "20 70.00 70.00 70.00");
    assert_eq!(rows(&shell, "ratings.csv").iter().filter(|row| row[..2] == ["careless", "no"]).count(), 100);
}

#[test]
fn systems_are_also_compared_on_the_trials_that_all_were_in() {
    let shell = Shell::with_take(RATE, 1);
    copy_take(&shell, "hard", &["good"]);
    let test = Test::start(&shell, TWO_TOOLS);
    let listener = test.enrol("a");
    test.answer(&listener, 5, "", |step, condition| {
        let is_hard = !test.conditions(&listener, step).contains(&"poor".into());
        if is_hard && condition == "good" { 20 } else { careful(condition) }
    });
    assert!(figures(&shell, "mushra", "good").starts_with("4 60.00"));
    assert!(figures(&shell, "mushra-shared", "good").starts_with("2 100.00"));
}

#[test]
fn systems_that_never_met_are_not_said_to_be_ranked() {
    let shell = Shell::with_take(RATE, 1);
    copy_take(&shell, "hard", &["good"]);
    fs::remove_dir_all(shell.path("good/take")).unwrap();
    let test = Test::start(&shell, TWO_TOOLS);
    test.answer(&test.enrol("a"), 5, "", |_, condition| careful(condition));
    let caution = "No trial has every system";
    assert!(shell.run("listen --results", 0).out.contains(caution));
    assert!(shell.text("listening/results.html").contains(caution));
}

#[test]
fn a_listener_who_misses_the_mid_anchor_is_left_out_unless_over_a_quarter_do() {
    let shell = Shell::with_take(24_000, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    let take =
        |name: &str, anchor: u8| {
            test.answer(&test.enrol(name), 3, "", |_, condition| {
                if condition == "anchor 7 kHz" { anchor } else { careful(condition) }
            });
            shell.run("listen --results", 0).out
        };
    take("a", 91);
    take("b", 90);
    assert!(take("c", 90).contains("3 of 3 listeners"));
    let text = take("d", 90);
    assert!(
        text.contains("3 of 4 listeners") && text.contains("a is left out for rating the anchor over 90 in 2 of 2"),
        "{text}"
    );
}

#[test]
fn a_listener_who_rates_everything_100_is_left_out_even_when_alone() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    test.answer(&test.enrol("a"), 3, "", |_, _| 100);
    let text = shell.run("listen --results", 0).out;
    assert!(text.contains("0 of 1 listener") && text.contains("rating every item over 90 in 2 of 2"), "{text}");
}

#[test]
fn each_rating_has_the_position_that_its_listener_saw() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    let listener = test.enrol("a");
    test.answer(&listener, 3, "", |_, condition| careful(condition));
    shell.run("listen --results", 0);
    let rows = rows(&shell, "ratings.csv");
    assert_eq!(rows.len(), 10);
    for row in rows {
        assert_eq!(test.conditions(&listener, row[2].parse().unwrap())[row[9].parse::<usize>().unwrap() - 1], row[6]);
    }
}

#[test]
fn a_test_that_the_first_release_stored_opens_whole() {
    let shell = Shell::new();
    let stored = shell.contents(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/judging/stored-test"));
    stored.iter().for_each(|(name, content)| shell.put(&format!("listening/{name}"), content));
    let (results, ratings) = (rows(&shell, "results.csv"), rows(&shell, "ratings.csv"));
    shell.run("listen --results", 0);
    assert_eq!(rows(&shell, "results.csv"), results);
    assert_eq!(rows(&shell, "ratings.csv").iter().map(|row| &row[..9]).collect::<Vec<_>>(), ratings);
    assert!(shell.text("listening/results.html").contains("Made up for a test"));

    let test = Test::start(&shell, "");
    let state = test.post("/listeners", &serde_json::json!({ "name": "made up 2", "resume": true })).json();
    let listener = format!("/listeners/{}", state["id"].as_str().unwrap());
    test.answer(&listener, 4, "", |step, condition| if step < 3 { 100 } else { (condition == "good").into() });
    assert!(test.get(&listener).json()["step"].is_null());
    assert!(rows(&shell, "ratings.csv").iter().any(|row| row[0] == "made up 2" && row[9] == "B"));
}

#[test]
fn without_references_listeners_choose_between_two() {
    let shell = Shell::with_take(RATE, 1);
    fs::remove_dir_all(shell.path("takes/take.references")).unwrap();
    let test = Test::start(&shell, TWO_TOOLS);
    test.answer(&test.enrol("a"), 3, "", |_, condition| (condition == "good").into());
    test.answer(&test.enrol("b"), 3, "", |step, condition| (condition == "good" && step == 1).into());
    // Wilson's interval for 3 of 4.
    assert_eq!(figures(&shell, "preference", "good over poor"), "4 75.00 30.06 95.44");
    assert!(figures(&shell, "preference", "neither good nor poor").starts_with("4 25.00"));
}

#[test]
fn names_and_comments_stay_text() {
    let shell = Shell::with_take(RATE, 1);
    let test = Test::start(&shell, TWO_TOOLS);
    let (name, comment) = ("=1+1 <i>Zoë\u{1b}[2J", "@SUM(A1), \"x\";\n<script>");
    test.answer(&test.enrol(name), 2, comment, |_, condition| careful(condition));
    let text = shell.run("listen --results", 0).out;
    assert!(text.contains("has not finished") && !text.contains('\u{1b}'), "{text}");
    let page = shell.text("listening/results.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script>") && !page.contains("<i>"));
    let row = &rows(&shell, "ratings.csv")[0];
    assert_eq!((&row[0], &row[8]), (&format!("'{name}"), &format!("'{comment}")));
}
