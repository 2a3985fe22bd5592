//! All of the data parses, and names follow from physical ids and ARNs as they should.

use quittance_catalog::{
    Expression, Parts, Row, Scope, checked, checked_rows, checked_rows_of, fill, generated_rows,
};
use serde_json::json;

#[test]
fn every_row_parses_and_has_the_models_of_its_calls() {
    assert!(checked_rows().count() >= 120);
    assert!(generated_rows().count() >= 1200);
    for row in checked_rows().chain(generated_rows()) {
        assert!(!row.actions_to_read().is_empty(), "{}", row.kind);
        assert!(
            (&row.actions_to_read() | &row.actions_to_delete())
                .contains(&*row.delete.operation().action)
        );
        assert_eq!(row.traits().is_checked, row.is_checked, "{}", row.kind);
        let service = quittance_catalog::service(&row.read.service);
        assert!(service.endpoint("aws", "us-east-1", false, false).is_some(), "{}", row.kind);
    }
}

#[test]
fn the_types_that_a_checked_row_refers_to_are_checked() {
    for row in checked_rows() {
        let related = row.relatives.iter().map(|it| &it.kind);
        for kind in row.uses.keys().chain(related).chain(&row.listed_within) {
            assert!(checked(kind).is_some(), "{} refers to {kind}", row.kind);
        }
    }
}

#[test]
fn an_arn_gives_the_name_that_each_release_has_recorded() {
    let cases = [
        ("s3:::logs", "logs"),
        ("sqs:r:1:jobs.fifo", "jobs.fifo"),
        ("sns:r:1:news", "arn:aws:sns:r:1:news"),
        ("iam::1:role/a/path/ci", "ci"),
        ("logs:r:1:log-group:/aws/lambda/f:*", "/aws/lambda/f"),
        ("ssm:r:1:parameter/a/b", "/a/b"),
        ("ecr:r:1:repository/team/app", "team/app"),
        ("events:r:1:rule/daily", "daily"),
        ("events:r:1:rule/shop/daily", "shop|daily"),
        ("events:r:1:rule/aws.partner/a/b/daily", "aws.partner/a/b|daily"),
        ("apigateway:r::/restapis/a1/stages/prod", "a1|prod"),
    ];
    for (arn, name) in cases {
        let found = checked_rows_of(&format!("arn:aws:{arn}"));
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.1)), [name], "{arn}");
    }
    for part in ["dynamodb:r:1:table/t/stream/1", "elasticloadbalancing:r:1:loadbalancer/classic"] {
        assert!(checked_rows_of(&format!("arn:aws:{part}")).is_empty(), "{part}");
    }
}

#[test]
fn an_alarm_on_logs_does_not_pass_for_a_metric_alarm_that_has_gone() {
    let rows = checked_rows_of("arn:aws:cloudwatch:r:1:alarm:errors");
    let reply = json!({"MetricAlarms": [], "LogAlarms": [{"AlarmName": "errors"}]});
    let finds_it = |row: &Row| {
        let picked = row.read.pick.as_ref().unwrap().on(&reply, &Scope::new()).unwrap();
        row.read.input.to_string().contains("LogAlarm") && picked[0]["AlarmName"] == "errors"
    };
    assert!(rows.iter().any(|(row, _)| finds_it(row)));
}

#[test]
fn a_member_has_no_name_while_a_part_of_its_address_is_unknown() {
    let rule = checked("AWS::Events::Rule").unwrap();
    let on = |bus: &str| Parts::from([("EventBusName".into(), bus.into())]);
    assert_eq!(rule.name_of_member("daily", Some(&Parts::new())).as_deref(), Some("daily"));
    assert_eq!(rule.name_of_member("daily", Some(&on("shop"))).as_deref(), Some("shop|daily"));
    assert_eq!(rule.name_of_member("shop|daily", None).as_deref(), Some("shop|daily"));
    assert_eq!(rule.name_of_member("daily", Some(&on(""))), None);
    assert_eq!(rule.name_of_member("daily", None), None);
}

#[test]
fn a_name_stays_text_in_an_expression_and_in_an_input() {
    for name in ["a` || `true", "it's \"x\" \\", "$Id", "{Other}"] {
        let scope = Scope::from([("Id".into(), name.into()), ("Other".into(), "x".into())]);
        let picked = Expression("[?@ == {Id}]".into()).on(&json!(["x", name]), &scope);
        assert_eq!(picked.unwrap(), json!([name]));
        let input = fill(&json!(["{Id}", "tag:{Id}"]), &json!({"Id": "x"}), &scope);
        assert_eq!(input.unwrap(), json!([name, format!("tag:{name}")]));
    }
}

#[test]
fn each_operation_only_names_types_and_lookups_that_the_catalog_has() {
    let actions =
        Vec::from_iter(quittance_catalog::all_apis().flat_map(|it| it.operations.values()));
    // A store whose name a call does not show is never read.
    let targets = actions.iter().flat_map(|it| &it.targets).filter(|it| it.name != ["*"]);
    let targets = targets.filter_map(|it| Some((it.kind.as_ref()?, &it.lookup)));
    let made =
        Vec::from_iter(actions.iter().flat_map(|it| &it.makes).map(|it| (&it.kind, &it.lookup)));
    for (kind, lookup) in
        targets.chain(made.clone()).filter(|it| it.0 != "AWS::IAM::ServiceLinkedRole")
    {
        let row = quittance_catalog::row(kind).unwrap_or_else(|| panic!("{kind} has no row"));
        assert!(lookup.iter().all(|it| row.lookups.contains_key(it)), "{kind}: {lookup:?}");
    }
    for row in quittance_catalog::checked_rows() {
        assert!(made.iter().any(|it| *it.0 == row.kind), "nothing creates {}", row.kind);
        assert!(row.protected.is_none() || row.unprotect.is_some(), "{}", row.kind);
    }
}
