//! Works out the names that a template's functions give, before CloudFormation does.

use quittance_ledger::Evidence;
use serde_json::{Value, json};

/// As CloudFormation shows the value of a `NoEcho` parameter.
const HIDDEN: &str = "****";
/// Conditions may refer to each other, and nothing has checked yet that they form no cycle.
const MAX_DEPTH: usize = 16;

/// What a template's functions can refer to.
pub struct Scope<'a> {
    pub template: &'a Value,
    /// Of the parameters and pseudo parameters, as far as they are known.
    pub values: Evidence,
    /// For each parameter of an SSM type, the SSM parameter that has its value.
    pub stored: Evidence,
    pub exports: Evidence,
}

impl<'a> Scope<'a> {
    pub fn new(template: &'a Value, mut values: Evidence) -> Self {
        let mut stored = Evidence::new();
        for (name, declared) in template["Parameters"].as_object().into_iter().flatten() {
            let value = values.remove(name).or(declared["Default"].as_str().map(String::from));
            let is_stored = declared["Type"].as_str().is_some_and(|it| it.contains("::Value<"));
            let known = value.filter(|it| it != HIDDEN).map(|it| (name.clone(), it));
            if is_stored { &mut stored } else { &mut values }.extend(known);
        }
        values.insert("AWS::NoValue".into(), String::new());
        Self { template, values, stored, exports: Evidence::new() }
    }

    /// Lists the names in a property, without the stack's own members. `None` is one that is unknown.
    pub fn names(&self, value: &Value) -> Vec<Option<String>> {
        if let Some([condition, yes, no]) = value["Fn::If"].as_array().map(Vec::as_slice) {
            let taken = [(true, yes), (false, no)].into_iter();
            let taken = taken.filter(|(when, _)| self.holds(condition, 0) != Some(!when));
            return taken.flat_map(|(_, it)| self.names(it)).collect();
        }
        if let Some(several) = value.as_array() {
            return several.iter().flat_map(|it| self.names(it)).collect();
        }
        if value.is_null() || self.refers_to_a_member(value) {
            return Vec::new();
        }
        let Some(text) = self.text(value) else { return vec![None] };
        text.split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(|it| Some(it.into()))
            .collect()
    }

    /// Says whether the member's `Condition` is known to be false.
    pub fn leaves_out(&self, member: &Value) -> bool {
        self.holds(&member["Condition"], 0) == Some(false)
    }

    /// Takes a condition or its name. `None` if that cannot be worked out.
    fn holds(&self, condition: &Value, depth: usize) -> Option<bool> {
        let inner = |it: &Value| self.holds(it, depth + 1);
        if let Some(name) = condition.as_str().filter(|_| depth < MAX_DEPTH) {
            return inner(&self.template["Conditions"][name]);
        }
        let (function, argument) = condition.as_object()?.iter().next()?;
        let decided_by = |decisive: bool| {
            let each = Vec::from_iter(argument.as_array()?.iter().map(inner));
            let is_decided = each.contains(&Some(decisive));
            (is_decided || !each.contains(&None)).then_some(is_decided == decisive)
        };
        match function.as_str() {
            "Condition" | "Fn::Condition" => inner(argument),
            "Fn::Equals" => Some(self.text(&argument[0])? == self.text(&argument[1])?),
            "Fn::Not" => inner(&argument[0]).map(|it| !it),
            "Fn::And" => decided_by(false),
            "Fn::Or" => decided_by(true),
            _ => None,
        }
    }

    fn refers_to_a_member(&self, value: &Value) -> bool {
        let declares = |section: &str, id: &str| self.template[section].get(id).is_some();
        // A transform adds members, as SAM adds a function's role.
        let may_be_added = |id: &str| {
            !self.template["Transform"].is_null()
                && !declares("Parameters", id)
                && !id.contains("::")
        };
        let is_a_member = |it: &str| {
            let id = it.split(['.', '}']).next().unwrap_or_default();
            declares("Resources", id) || may_be_added(id)
        };
        match value {
            Value::String(text) => text.split("${").skip(1).any(is_a_member),
            Value::Array(all) => all.iter().any(|it| self.refers_to_a_member(it)),
            Value::Object(_) if value["Fn::Sub"][1].is_object() => {
                let [text, variables] = [0, 1].map(|it| &value["Fn::Sub"][it]);
                let names = text.as_str().into_iter().flat_map(|it| it.split("${").skip(1));
                let mut names = names.filter_map(|it| it.split('}').next());
                names.any(|it| variables.get(it).is_none() && is_a_member(it))
                    || self.refers_to_a_member(variables)
            }
            Value::Object(all) => {
                all.contains_key("Fn::GetAtt")
                    || value["Ref"].as_str().is_some_and(is_a_member)
                    || all.values().any(|it| self.refers_to_a_member(it))
            }
            _ => false,
        }
    }

    /// A list has commas between its entries, as a parameter does.
    fn text(&self, value: &Value) -> Option<String> {
        if let Some(text) = value.as_str() {
            return (!text.contains("{{resolve:")).then(|| text.into());
        }
        if let Some(list) = value.as_array() {
            return Some(
                Option::<Vec<_>>::from_iter(list.iter().map(|it| self.text(it)))?.join(","),
            );
        }
        let (function, argument) = value.as_object()?.iter().next()?;
        match function.as_str() {
            "Ref" => self.values.get(argument.as_str()?).cloned(),
            "Fn::Split" if argument[0] == "," => self.text(&argument[1]),
            "Fn::ImportValue" => self.exports.get(&self.text(argument)?).cloned(),
            "Fn::FindInMap" => {
                let mut keys = argument.as_array()?.iter().take(3);
                let mappings = &self.template["Mappings"];
                self.text(keys.try_fold(mappings, |map, key| map.get(self.text(key)?))?)
            }
            "Fn::Select" => {
                let (index, split) =
                    (self.text(&argument[0])?.parse().ok()?, &argument[1]["Fn::Split"]);
                let (list, separator) = match split[0].as_str() {
                    Some(separator) => (&split[1], separator),
                    None => (&argument[1], ","),
                };
                self.text(list)?.split(separator).nth(index).map(String::from)
            }
            "Fn::Join" => {
                let parts = argument[1].as_array()?.iter().map(|it| self.text(it));
                Some(Option::<Vec<_>>::from_iter(parts)?.join(argument[0].as_str()?))
            }
            "Fn::Sub" => {
                let text = self.text(argument.get(0).unwrap_or(argument))?;
                let mut pieces = text.split("${");
                let start = pieces.next()?.to_owned();
                pieces.try_fold(start, |done, piece| {
                    let (name, rest) = piece.split_once('}')?;
                    let reference = json!({"Ref": name});
                    Some(done + &self.text(argument[1].get(name).unwrap_or(&reference))? + rest)
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use quittance_ledger::evidence;

    use super::*;
    use crate::runfile::{LongForm, parse_template};

    const TEMPLATE: &str = "
Transform: AWS::Serverless-2016-10-31
Mappings: {Roles: {123: {given: mapped, on: 1.5, off: null}}}
Parameters:
  Given: {Type: String, Default: unused}
  Default: {Type: CommaDelimitedList, Default: 'a, b'}
  Empty: {Type: String, Default: ''}
  Hidden: {Type: String, Default: unused, NoEcho: true}
  Stored: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /path}
Conditions:
  Warm: !Equals [!Ref Given, given]
  Frozen: !And [!Condition Warm, !Not [{Condition: Warm}]]
  Mild: !Or [!Condition Cold, !Condition Frozen, !Condition Warm]
  Cold: !Not [!Condition Cold]
Resources:
  Own: {Type: AWS::IAM::Role}
Property: ";

    #[test]
    fn a_name_is_worked_out_or_unknown_or_the_stacks_own() {
        let cases: [(&str, &[Option<&str>]); 15] = [
            ("[Own, !Ref Own, {Ref: Own}, !GetAtt Own.Arn, !Sub 'x${Own.Arn}']", &[Some("Own")]),
            ("[!Ref Given, {Ref: Given}]", &[Some("given"); 2]),
            ("!Ref Default", &[Some("a"), Some("b")]),
            ("[!Ref Empty, !Ref 'AWS::NoValue']", &[]),
            ("!Sub '${Given}-x'", &[Some("given-x")]),
            ("!Sub ['${A}-${Given}', {A: !Ref Given}]", &[Some("given-given")]),
            ("!Join ['-', [a, !Ref Given, 1]]", &[Some("a-given-1")]),
            ("!Split [',', 'a,b']", &[Some("a"), Some("b")]),
            ("[!Select [1, !Split [/, a/b]], !Select [1, [a, b]]]", &[Some("b"); 2]),
            ("!FindInMap [Roles, 123, !Ref Given]", &[Some("mapped")]),
            ("[!If [Frozen, a, b], !If [Mild, c, !ImportValue other]]", &[Some("b"), Some("c")]),
            ("!If [Cold, [!Ref Own], [theirs]]", &[Some("theirs")]),
            ("[!ImportValue known, {'Fn::ImportValue': other}]", &[Some("exported"), None]),
            ("[!Ref Stored, !Ref Hidden, !Sub '${AddedBySam}']", &[None; 2]),
            ("'{{resolve:ssm:/path}}'", &[None]),
        ];
        for (property, expected) in cases {
            let LongForm(template) = parse_template(&format!("{TEMPLATE}{property}")).unwrap();
            let mut scope =
                Scope::new(&template, evidence([("Given", "given"), ("Hidden", HIDDEN)]));
            scope.exports = evidence([("known", "exported")]);
            let found = scope.names(&template["Property"]);
            assert_eq!(Vec::from_iter(found.iter().map(Option::as_deref)), expected, "{property}");
            assert_eq!(scope.stored, evidence([("Stored", "/path")]));
        }
    }
}
