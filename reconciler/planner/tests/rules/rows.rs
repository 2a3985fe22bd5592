//! When a generated row is believed.

use quittance_catalog::Row;
use quittance_ledger::{evidence, fact};
use quittance_planner::evidence::cloud_control::{Clues, Resolved};
use quittance_planner::evidence::rows::{Find, may_show_absence, name_to_try};
use quittance_planner::world::*;
use serde_json::{Value, json};

use crate::story::thing;

fn rule(change: impl FnOnce(&mut Value)) -> Row {
    let input = json!({"Name": "{Name}", "EventBusName": "{EventBusName}"});
    let mut row = json!({
        "type": "AWS::Events::Rule",
        "name": ["{EventBusName}|{Name}"],
        "physical": ["{Name}"],
        "read": {"service": "events", "call": "DescribeRule", "input": input},
        "absent": ["ResourceNotFoundException"],
        "delete": {"service": "events", "call": "DeleteRule", "input": input},
    });
    change(&mut row);
    serde_json::from_value(row).unwrap()
}

fn without_the_bus(row: &mut Value) {
    row["name"] = json!(["{Name}"]);
    ["read", "delete"].iter().for_each(|call| row[call]["input"] = json!({"Name": "{Name}"}));
}

fn on_a_bus() -> Clues<'static> {
    Clues { id: "orders", declared: Some(("Rule", evidence([("EventBusName", "shop")]))) }
}

#[test]
fn a_row_is_only_tried_if_both_its_calls_carry_the_whole_address_as_it_is() {
    assert_eq!(name_to_try(&rule(|_| {}), &on_a_bus()).as_deref(), Some("shop|orders"));
    let mistakes: [fn(&mut Value); 4] = [
        without_the_bus,
        |row| row["delete"]["input"] = json!({"Name": "{Name}", "EventBusName": "$Other"}),
        |row| row["read"]["input"]["Name"] = "{Name}2".into(),
        |row| row["delete"]["input"]["Name"] = "{Name}2".into(),
    ];
    for mistake in mistakes {
        assert_eq!(name_to_try(&rule(mistake), &on_a_bus()), None);
    }
}

#[test]
fn what_a_row_finds_must_be_what_was_sought() {
    let is_trusted = |row: &Row, name, id, arn, clues: &Clues| {
        let find = Find { row, name, id, arn, clues, account: "1", region: "r" };
        find.trusted(Resolved::new(name, Marks::default(), None)).is_some()
    };
    let (right, short) = (&rule(|_| {}), &rule(without_the_bus));
    assert!(is_trusted(right, "shop|orders", Some("orders"), None, &on_a_bus()));
    assert!(!is_trusted(right, "shop|orders", Some("another"), None, &on_a_bus()));
    assert!(!is_trusted(right, "shop|order", Some("order"), None, &on_a_bus()));
    // Without the template, nothing shows that it was on the default bus.
    assert!(!is_trusted(short, "orders", Some("orders"), None, &Clues::only("orders")));
    let [ours, theirs] = ["arn:aws:events:r:1:rule/shop/orders", "arn:aws:events:r:1:rule/orders"];
    assert!(is_trusted(short, "orders", None, Some(ours), &Clues::only(ours)));
    assert!(!is_trusted(short, "orders", None, Some(theirs), &Clues::only(ours)));
    assert!(!is_trusted(short, "orders", None, None, &Clues::only(ours)));
}

#[test]
fn only_a_refusal_that_says_not_found_can_be_a_generated_rows_absence() {
    let shows = |class, code| may_show_absence(&rule(|_| {}), &Fault::new(class, code, ""));
    assert!(shows(Class::Invalid, "ResourceNotFoundException"));
    assert!(!shows(Class::Invalid, "ValidationException"));
    assert!(!shows(Class::Unavailable, "ResourceNotFoundException"));
    assert!(!shows(Class::Denied, "AccessDeniedException"));
}

#[test]
fn a_generated_type_holds_data_unless_a_template_can_make_it_again() {
    let kinds = quittance_planner::kinds::built_in();
    let found = thing("AWS::AppConfig::Application", "a").with([fact::BY_ROW.set()]);
    let holds = |it: &Sighting| quittance_planner::context::is_holder(&kinds, &it.address, it);
    assert!(holds(&found));
    assert!(!holds(&found.with([fact::LOGICAL_ID.is("App")])));
}
