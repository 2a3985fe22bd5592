//! Typed keys for the maps of strings that events carry.
//!
//! A key's name is part of the format, and never changes. A fact that only the planner reads, and
//! that only one kind of resource has, is declared beside that kind.

mod key;
mod value;

pub use key::{Family, Flag, HasFacts, List, Pair, Parsed, Text};
pub use value::{Millis, Policy};

/// The start of every mask that stands for a secret in a name or a fact.
pub const MASK_START: &str = "<secret";

// Facts of any resource.

pub const ARN: Text = Text("arn");
/// The nonce that the resource was seen with as its mark.
pub const MARK: Text = Text("mark");
/// Where in the resource the run has put secrets, so that a later writer can read them back.
pub const SECRET_PLACES: Text = Text("secret_places");
/// An index of tags put the resource forward, and no row has identified it. Its name is its ARN.
pub const INDEXED: Flag = Flag("indexed");
/// A scan listed the resource, and could not read its marks.
pub const UNREAD: Flag = Flag("unread");
/// Names and ARNs that must outlive the resource.
pub const USES: List = List::lines("uses");
/// The AWS resources that must outlive it, each as `KIND/name`.
pub const BUILT_ON: List = List::lines("built_on");
/// It comes and goes with something else, whose marks it may have inherited.
pub const IMPLICIT: Flag = Flag("implicit");
/// Its service can make something named after the resource even once the resource is gone.
pub const LATE_RELATIVES: Flag = Flag("late_kin");
/// Someone else also applied the resource, and so may make it again.
pub const CONTESTED: Flag = Flag("contested");
/// A tracked command created the resource by applying it.
pub const APPLIED_BY_TOOL: Flag = Flag("applied_by_tool");
/// The id of the run whose mark the resource carries.
pub const RUN_ID: Text = Text("run_id");
/// What helps a person to recognise the resource.
pub const DETAIL: Text = Text("detail");
/// Why a sighted resource is residue.
pub const WHY: Text = Text("why");
/// Why a sighted resource may stay.
pub const EXCEPTION: Text = Text("exception");
/// By step, the latest attempt that updated the resource.
pub const UPDATED_BY: Family = Family("updated_by/");
/// By place and kind, the tokens of the names that were there before an open claim.
pub const BEFORE: Family = Family("before/");
/// `created` or `changed`, on a claim that records a write to a shared object. It is never bound.
pub const SHARED: Text = Text("shared");
/// What a surviving volume costs, as an amount and a currency, or why that is unknown.
pub const MONTHLY_PRICE: Text = Text("monthly_price");

// Facts of stacks and their members.

/// The ARN of the member's stack.
pub const STACK: Text = Text("stack");
pub const LOGICAL_ID: Text = Text("logical_id");
pub const DELETION_POLICY: Parsed<Policy> = Parsed::new("deletion_policy");
pub const REPLACE_POLICY: Parsed<Policy> = Parsed::new("update_replace_policy");
/// When the member's stack last made or changed it.
pub const REPORTED: Parsed<Millis> = Parsed::new("reported");
/// The member's stack did not make it, but took it in.
pub const IMPORTED: Flag = Flag("imported");
/// A refactor has handed the member to another stack.
pub const MOVED: Flag = Flag("moved");
/// A setting of the whole account, which the member's stack has made, refers to it.
pub const SERVES_THE_ACCOUNT: Flag = Flag("serves_the_account");
/// An update has removed or replaced the member, and has not deleted it.
pub const FORMER: Flag = Flag("former");
/// The ARN of the stack that the resource's own tags name.
pub const TAGGED_STACK: Text = Text("tagged_stack");
/// The ARN of a stack that lists the resource, or may be about to. Many types have no tag for that.
pub const LISTING_STACK: Text = Text("listing_stack");
/// The physical id that its stack has for it, where that may differ from its name.
pub const PHYSICAL_ID: Text = Text("physical_id");
/// Why the member's identity was not read from its own service. It is never deleted directly, unless
/// [`GENERATED_ID`] or [`MARK`] tells it from a namesake.
pub const UNIDENTIFIED: Text = Text("unfenced");
/// The member's stack says that it has deleted it, and a read still finds it.
pub const REPORTED_DELETED: Flag = Flag("reported_deleted");
/// The stack's names in its CDK assembly, which `keep` can refer to.
pub const ARTIFACT: List = List::lines("artifact");
/// Only abandoning some members will let the stack be deleted.
pub const CAN_ABANDON: Flag = Flag("can_abandon");

// Facts of what Cloud Control or a generated row has read.

/// The identifier under which the resource has been found, so that "not found" shows absence.
pub const RESOLVED: Text = Text("cloud_control_id");
/// Its type's row found it, and not Cloud Control.
pub const BY_ROW: Flag = Flag("by_row");
/// AWS made up that identifier, and no other resource will have it.
pub const GENERATED_ID: Flag = Flag("generated_id");
/// Cloud Control does not find the resource under what seems to be its identifier.
pub const NOT_RESOLVED: Flag = Flag("not_resolved");
/// The token under which Cloud Control reports on the latest deletion.
pub const DELETION_REQUEST: Text = Text("deletion_request");

// Facts of a command's processes.

/// Only a command whose end was seen has this.
pub const EXIT_CODE: Text = Text("exit_code");
/// The number of the signal that ended the command.
pub const SIGNAL: Parsed<u8> = Parsed::new("signal");
/// Why the command did not succeed.
pub const FAILURE: Text = Text("failure");
/// The path of its log in the ledger folder.
pub const LOG: Text = Text("log");
pub const LOG_DIGEST: Text = Text("log_sha256");
/// The tracked command sent the gateway no request at all.
pub const GATEWAY_UNUSED: Flag = Flag("gateway_unused");
/// The run file has no `track` for the command.
pub const TRACKED_BY_DEFAULT: Flag = Flag("tracked_by_default");
/// The command's requests to AWS go through the gateway.
pub const TRACKED_IN_AWS: Flag = Flag("tracked_in_aws");
/// Its requests to Kubernetes do not.
pub const ONLY_IN_AWS: Flag = Flag("only_in_aws");
/// The tracked command names a kubeconfig of its own.
pub const OWN_KUBECONFIG: Flag = Flag("own_kubeconfig");
/// The AWS resources that the command wrote data to, each as `KIND/name`.
pub const WROTE_TO: List = List::lines("wrote_to");
/// The shared resources, each as `KIND/name`, that members of a stack were to change.
pub const ATTACHED_TO: List = List::lines("attached_to");

// Facts of a tracked command's call to AWS, and of what it made.

/// The names that the reply has for what the call made.
pub const MADE: List = List::lines("made");
/// The unique id of the run in which a tracked command made the resource.
pub const MADE_IN: Text = Text("made_in");
/// The write needed no `shared`, since the whole account relies on what it went to.
pub const SHARED_BY_DEFAULT: Flag = Flag("shared_by_default");

// The evidence of intents, answers, absences and the ends of attempts.

/// A tracked command asked for the request.
pub const BY_TOOL: Flag = Flag("by_tool");
/// The service and the action of a tracked command's request to AWS, such as `sqs:CreateQueue`.
pub const ACTION: Text = Text("action");
/// All that the request changes, each as `KIND/name`, if that is more than one resource.
pub const CHANGES_ALSO: List = List::lines("changes");
/// The step that asks, where that may not be the resource's own.
pub const ACTING_STEP: Text = Text("step");
/// The ARN of the change set that was prepared, or is to be executed.
pub const CHANGE_SET: Text = Text("change_set");
/// What an `Unlink` undoes.
pub const LINK: Text = Text("link");
/// Only a request to a queue's own API has this.
pub const HTTP_METHOD: Text = Text("http_method");
/// The id by which the server's logs know the request.
pub const REQUEST_ID: Text = Text("request_id");
/// What the server warned of when it accepted the request.
pub const WARNING: Text = Text("warning");
/// What the status shows beside an absence.
pub const NOTE: Text = Text("note");
/// The attempt was aborted because the whole run was given up.
pub const GIVEN_UP: Flag = Flag("given_up");

// The details of a writer.

pub const USER: Text = Text("user");
pub const CALLER_ARN: Text = Text("caller_arn");
pub const CI_JOB: Text = Text("ci_job");
/// The person who started that job.
pub const CI_ACTOR: Text = Text("ci_actor");
/// The seconds that this writer allows for taking down each step, in place of the run's own limit.
pub const TEARDOWN_TIMEOUT: Parsed<u64> = Parsed::new("teardown_timeout");
pub const COMMIT: Text = Text("commit");
/// Whether the checkout differs from its commit.
pub const DIRTY: Parsed<bool> = Parsed::new("dirty");
/// A digest of how it differs.
pub const CHANGES: Text = Text("changes");
pub const UNTRACKED_INPUTS: Text = Text("untracked_inputs");
/// Whether the writer lacks a secret that is part of what it must read. Older writers do not say.
pub const LACKS_A_SECRET: Parsed<bool> = Parsed::new("lacks_a_secret");
