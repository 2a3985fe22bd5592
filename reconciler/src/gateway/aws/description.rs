//! What a request does, in the planner's terms.

use std::collections::BTreeSet;

use quittance_catalog::requests::{Api, Creation, Effect, Locator, Tags};
use quittance_catalog::{Arn, Row};
use quittance_ledger::{Address, Evidence, Place, kind};
use quittance_planner::evidence::rows::can_address;
use quittance_planner::world::aws::is_an_ec2_id;
use quittance_planner::world::calls::{ANY_STORE, Account, By, Call, Making, Sought};

use super::fields::Fields;
use super::recognition::Operation;
use super::side_effects;
use super::template::Values;
use crate::cloud::{Marks, Verb};

/// A claim must fit into one event.
const MAX_USES: usize = 50;
const MAX_TARGETS: usize = 1000;
/// Their ids have the same form.
const RULES: [&str; 2] = ["AWS::EC2::SecurityGroupIngress", "AWS::EC2::SecurityGroupEgress"];

pub struct Description<'a> {
    pub operation: &'a Operation,
    pub account: &'a Account,
    /// The region that the request is signed for.
    pub region: &'a str,
}

/// Why a write cannot be the run's.
pub struct OfAnotherAccount(pub String);

impl Description<'_> {
    fn values<'a>(&'a self, fields: &'a Fields) -> Values<'a> {
        Values {
            fields,
            partition: &self.account.partition,
            region: self.region,
            account: &self.account.id,
        }
    }

    fn field(&self, path: &'static str) -> Option<&str> {
        self.operation.fields.all(path).next()
    }

    pub fn creation(&self) -> Option<&'static Creation> {
        let holds = |(path, value): (&String, &String)| {
            self.operation.fields.all(path).any(|it| it == value)
        };
        let creation =
            self.operation.action()?.makes.as_ref().filter(|it| it.when.iter().all(holds))?;
        let is_given =
            |input: &str| self.operation.fields.all(&input.to_lowercase()).next().is_some();
        row_of(&creation.kind).is_none_or(|row| can_address(row, is_given)).then_some(creation)
    }

    /// Says where the marks go. An update of a stack that lists tags would take off all others.
    pub fn tags(&self) -> Option<&'static Tags> {
        let lists_tags = self.operation.fields.iter().any(|(path, _)| path.starts_with("tags"));
        let updates_a_stack = ["cloudformation:UpdateStack", "cloudformation:CreateChangeSet"]
            .contains(&&*self.operation.name);
        let of_stacks = || self.operation.known?.0.operations.get("CreateStack")?.makes.as_ref();
        let has_own_marks = self.operation.fields.iter().any(|(_, it)| it == Marks::TAGS[1]);
        let creation =
            self.creation().or_else(|| of_stacks().filter(|_| updates_a_stack && lists_tags));
        creation.filter(|_| !has_own_marks)?.tags.as_ref()
    }

    /// Where a resource of the type is, if the request is about one.
    pub fn place_of(&self, kind: &str) -> Place {
        let is_global = quittance_catalog::checked(kind).is_some_and(|it| it.global)
            || kind.starts_with("AWS::IAM::");
        // S3's first region creates buckets for any other.
        let constraint =
            self.field("locationconstraint").filter(|_| self.operation.name == "s3:CreateBucket");
        let region = constraint.map_or(self.region, |it| if it == "EU" { "eu-west-1" } else { it });
        Place::Region(if is_global { &self.account.first_region } else { region }.into())
    }

    pub fn call(&self) -> Result<(Verb, Call), OfAnotherAccount> {
        let (operation, creation) = (self.operation, self.creation());
        let mut call = Call {
            action: operation.name.clone(),
            account: self.account.clone(),
            deletes_blindly: side_effects::deletes(operation),
            log_groups: side_effects::log_groups(operation),
            ..Call::default()
        };
        if let Some((verb, subject)) = self.through_cloud_control()? {
            let changes = vec![subject];
            return Ok((
                verb,
                Call { changes, deletes_blindly: false, has_loose_names: true, ..call },
            ));
        }
        let Some((api, action)) = operation.known else { return Ok((Verb::Unknown, call)) };
        if let Some(other) = self.other_account() {
            return Err(OfAnotherAccount(other.into()));
        }
        let mut is_whole = true;
        for locator in &action.targets {
            let located = self.locate(api, locator)?;
            is_whole &= located.iter().all(Option::is_some) && located.len() <= MAX_TARGETS;
            call.changes.extend(located.into_iter().flatten().take(MAX_TARGETS));
        }
        for store in side_effects::endangered_stores(operation) {
            self.require_our_account(store)?;
            call.changes.extend(self.address_of(api, None, store).map(Sought::named));
        }
        let rules = call.changes.iter().filter(|it| it.address.kind == RULES[0]);
        let outbound =
            rules.map(|it| Sought::named(Address { kind: RULES[1].into(), ..it.address.clone() }));
        call.changes.extend(Vec::from_iter(outbound));
        // Without what would make it a creation, it changes what it names.
        let conditional =
            action.makes.as_ref().filter(|it| !it.when.is_empty() && creation.is_none());
        if let Some(named) = conditional {
            call.changes.extend(self.same_as(api, named)?);
        }
        if let Some(creation) = creation {
            call.makes = Some(Making {
                kind: creation.kind.clone(),
                same: self.same_as(api, creation)?,
                is_private: creation.keys_are_private
                    && self.field("endpoint").and_then(Arn::parse).is_none(),
                takes_marks: self.tags().is_some(),
                needs_marks: side_effects::leaves_parts(&operation.fields),
                is_a_part: side_effects::awaits_confirmation(operation),
            });
            call.uses = self.mentions();
        }
        (call.protects, call.starts_code) =
            (side_effects::protects(&operation.fields), action.starts_code);
        call.leaves_more = side_effects::leaves_more(operation) || !is_whole;
        let verb = match action.effect {
            _ if call.makes.is_some() => Verb::Create,
            _ if call.changes.is_empty() => Verb::Unknown,
            Effect::Delete => Verb::Delete,
            Effect::Change => Verb::Change,
            _ if conditional.is_some() => Verb::Change,
            _ => Verb::Unknown,
        };
        call.deletes_blindly &= verb == Verb::Unknown || !is_whole;
        Ok((verb, call))
    }

    /// Glue and ECR take an account in a field of its own.
    fn other_account(&self) -> Option<&str> {
        self.field("catalogid").or(self.field("registryid")).filter(|it| *it != self.account.id)
    }

    /// Cloud Control takes the type as a field.
    fn through_cloud_control(&self) -> Result<Option<(Verb, Sought)>, OfAnotherAccount> {
        let verb = match &*self.operation.name {
            "cloudformation:UpdateResource" => Verb::Change,
            "cloudformation:DeleteResource" => Verb::Delete,
            _ => return Ok(None),
        };
        let Some((kind, id)) = self.field("typename").zip(self.field("identifier")) else {
            return Ok(None);
        };
        self.require_our_account(id)?;
        let name = row_of(kind).and_then(|row| name_by(row, id));
        Ok(name.map(|it| (verb, Sought::named(Address::new(kind, &self.place_of(kind), it)))))
    }

    /// Lists the stores that it writes data to, and whether each name can be of the run's account.
    pub fn stores(&self) -> Vec<(Address, bool)> {
        let Some((api, action)) = self.operation.known else { return Vec::new() };
        let targets = action.targets.iter().filter(|_| action.effect == Effect::Data);
        let located = targets.flat_map(|locator| {
            let names = self.values(&self.operation.fields).fill_first(&locator.name);
            names.into_iter().map(|it| (locator.kind.as_deref(), it))
        });
        let tables = side_effects::tables_in_statements(self.operation).into_iter();
        let each = located.chain(tables.map(|it| (Some("AWS::DynamoDB::Table"), it)));
        // An item can have an attribute of any name.
        let is_a_setting =
            |_: &&str| action.effect != Effect::Data || self.operation.name.starts_with("athena:");
        let buckets = side_effects::destinations(self.operation).filter(is_a_setting);
        let each = each.chain(buckets.map(|it| (Some("AWS::S3::Bucket"), it.into())));
        let queues = side_effects::fed_queues(self.operation);
        let each = each.chain(queues.map(|it| (Some("AWS::SQS::Queue"), it.into())));
        let retained = side_effects::replaces_retained_message(self.operation);
        let each =
            each.chain(retained.then(|| (Some("AWS::IoT::RetainedMessage"), ANY_STORE.into())));
        let store = |(kind, text): (Option<&str>, String)| {
            let address = match kind.filter(|_| text == ANY_STORE) {
                Some(kind) => Address::new(kind, &self.place_of(kind), ANY_STORE),
                None => self.address_of(api, kind, &text)?,
            };
            Some((
                address,
                self.require_our_account(&text).is_ok() && self.other_account().is_none(),
            ))
        };
        each.filter_map(store).collect()
    }

    /// Lists the names of what a creation has made, by the fields of its reply too.
    pub fn made(&self, fields: &Fields) -> Vec<String> {
        let Some(((api, _), creation)) = self.operation.known.zip(self.creation()) else {
            return Vec::new();
        };
        let templates = if creation.made.is_empty() { &creation.name } else { &creation.made };
        let names = self.values(fields).fill_first(templates).into_iter();
        let names = names.filter(|it| it != "pending confirmation");
        names.filter_map(|it| Some(self.address_of(api, Some(&creation.kind), &it)?.name)).collect()
    }

    fn same_as(&self, api: &Api, creation: &Creation) -> Result<Option<Sought>, OfAnotherAccount> {
        let (name, lookup, keys) =
            (creation.name.clone(), creation.lookup.clone(), creation.keys.clone());
        let locator = Locator { kind: Some(creation.kind.clone()), name, lookup, keys };
        Ok(self.locate(api, &locator)?.into_iter().next().flatten())
    }

    /// Lists what the request names there. `None` is something of no type that the catalog has.
    fn locate(
        &self,
        api: &Api,
        locator: &Locator,
    ) -> Result<Vec<Option<Sought>>, OfAnotherAccount> {
        let values = self.values(&self.operation.fields);
        if let Some((lookup, kind)) = locator.lookup.as_ref().zip(locator.kind.as_ref()) {
            let keys =
                locator.keys.iter().map(|(name, it)| Some((name.clone(), values.fill(it).pop()?)));
            let address = Address::new(kind, &self.place_of(kind), lookup);
            let sought = Option::<Evidence>::from_iter(keys)
                .map(|it| Sought { address, by: By::Lookup(it) });
            return Ok(Vec::from_iter(sought.map(Some)));
        }
        let each = values.fill_first(&locator.name).into_iter().map(|text| {
            self.require_our_account(&text)?;
            Ok(self.address_of(api, locator.kind.as_deref(), &text).map(Sought::named))
        });
        each.collect()
    }

    /// A row's name leaves out the account that an ARN or a queue's URL has.
    fn require_our_account(&self, text: &str) -> Result<(), OfAnotherAccount> {
        let in_url = || bare_url(text).split_once("://")?.1.rsplit('/').nth(1);
        let account = Arn::parse(text).map(|it| it.account).or_else(in_url);
        let account = account.or(text.split_once(":function:").map(|it| it.0));
        match account.filter(|it| {
            it.len() == 12 && it.bytes().all(|it| it.is_ascii_digit()) && *it != self.account.id
        }) {
            Some(other) => Err(OfAnotherAccount(other.into())),
            None => Ok(()),
        }
    }

    fn address_of(&self, api: &Api, kind: Option<&str>, text: &str) -> Option<Address> {
        let arn = Arn::parse(text);
        let by_prefix = || api.id_prefixes.get(text.rsplit_once('-')?.0).map(String::as_str);
        let (kind, name) = match kind.or_else(|| arn.is_none().then(by_prefix)?) {
            Some(kind) => match row_of(kind) {
                Some(row) => (kind, name_by(row, text)?),
                None => (kind, text.into()),
            },
            None => shortenings(text).find_map(|arn| {
                let checked = quittance_catalog::checked_rows_of(arn).into_iter();
                let generated = quittance_catalog::generated_rows_of(arn).into_iter();
                let mut rows =
                    checked.chain(generated.filter_map(|row| Some((row, row.name_in_arn(arn)?))));
                rows.next().map(|(row, name)| (row.kind.as_str(), name))
            })?,
        };
        let elsewhere = arn.map(|it| it.region).filter(|it| !it.is_empty() && *it != self.region);
        Some(Address::new(
            kind,
            &elsewhere.map_or(self.place_of(kind), |it| Place::Region(it.into())),
            name,
        ))
    }

    /// Lists the ARNs and ids that a creation mentions, which must outlive what it makes.
    fn mentions(&self) -> Vec<String> {
        let is_a_reference =
            |path: &str| ["arn", "arns", "id", "ids", "role"].iter().any(|it| path.ends_with(it));
        let is_ours = |text: &str| {
            Arn::parse(text).map_or_else(|| is_an_ec2_id(text), |it| it.account == self.account.id)
        };
        let fields = self.operation.fields.iter();
        let mentioned = fields.filter(|(path, it)| {
            is_a_reference(path) && is_ours(it) && !it.contains(char::is_whitespace)
        });
        BTreeSet::from_iter(mentioned.map(|it| it.1))
            .into_iter()
            .take(MAX_USES)
            .map(String::from)
            .collect()
    }
}

/// Stacks have their own driver, and a service's role goes by the service's name.
fn row_of(kind: &str) -> Option<&'static Row> {
    let has_its_own_rules =
        [kind::STACK, kind::CHANGE_SET, "AWS::IAM::ServiceLinkedRole"].contains(&kind);
    quittance_catalog::row(kind).filter(|_| !has_its_own_rules)
}

/// Yields an ARN, and then the ARNs of what that is a version or a part of.
fn shortenings(arn: &str) -> impl Iterator<Item = &str> {
    let shorter = std::iter::successors(Some(arn), |it| it.rfind([':', '/']).map(|end| &it[..end]));
    shorter.take_while(|it| Arn::parse(it).is_some()).take(4)
}

/// Takes off what may follow the last segment of a URL's path.
fn bare_url(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url).trim_end_matches('/')
}

fn name_by(row: &Row, text: &str) -> Option<String> {
    if !row.is_checked {
        let is_its_name =
            Arn::parse(text).is_none() || row.arn_part.is_some() || row.name_in_arn(text).is_none();
        return if is_its_name {
            row.parts(text).map(|_| text.into())
        } else {
            row.name_in_arn(text)
        };
    }
    // As in `123456789012:function:name:alias`.
    if row.kind == "AWS::Lambda::Function" {
        return text.rsplit(":function:").next()?.split(':').next().map(String::from);
    }
    let text = if row.kind == "AWS::SQS::Queue" { bare_url(text) } else { text };
    let by_arn = || shortenings(text).find_map(|it| row.name_in_arn(it));
    row.name_of(text).or_else(by_arn).or_else(|| row.parts(text).map(|_| text.into()))
}
