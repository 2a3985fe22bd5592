//! Which inputs a generated row's calls need in order to reach one resource and no other.

use quittance_catalog::Row;
use quittance_planner::evidence::cloud_control::{Clues, Resolved};
use quittance_planner::evidence::rows::{Find, can_address};
use quittance_planner::world::Marks;
use serde_json::{Value, json};

/// Both calls take a `Name` and an `EventBusName`.
fn row(kind: &str, change: impl FnOnce(&mut Value)) -> Row {
    let input = json!({"Name": "{Name}"});
    let mut row = json!({
        "type": kind,
        "name": ["{Name}"],
        "read": {"service": "events", "call": "DescribeRule", "input": input},
        "absent": ["ResourceNotFoundException"],
        "delete": {"service": "events", "call": "DeleteRule", "input": input},
    });
    change(&mut row);
    serde_json::from_value(row).unwrap()
}

#[test]
fn a_row_may_leave_out_a_token_or_another_name_for_the_same_resource() {
    let workspace = quittance_catalog::row("AWS::APS::Workspace").unwrap();
    assert!(can_address(workspace, |input| input == "clientToken"));
    for (kind, expected) in [("AWS::Events::EventBus", true), ("AWS::Events::Rule", false)] {
        assert_eq!(can_address(&row(kind, |_| {}), |input| input == "EventBusName"), expected);
    }
}

#[test]
fn a_deletion_may_take_the_arn_that_was_read_in_place_of_the_address() {
    for (input, expected) in [("$Arn", true), ("$RoleArn", false)] {
        let rule = row("AWS::Events::Rule", |row| {
            row["own_arn"] = "Arn".into();
            row["delete"]["input"]["Name"] = input.into();
        });
        assert_eq!(can_address(&rule, |_| false), expected);
    }
}

#[test]
fn without_a_template_a_find_takes_a_generated_id_or_calls_that_leave_nothing_out() {
    let cases = [
        (row("AWS::Events::Rule", |_| {}), false),
        (row("AWS::Events::Rule", |row| row["generated_part"] = "Name".into()), true),
        (row("AWS::Events::EventBus", |_| {}), true),
    ];
    for (row, expected) in &cases {
        let (name, clues) = ("orders", &Clues::only("orders"));
        let find = Find { row, name, id: None, arn: None, clues, account: "1", region: "r" };
        assert_eq!(find.trusted(Resolved::new(name, Marks::default(), None)).is_some(), *expected);
    }
}
