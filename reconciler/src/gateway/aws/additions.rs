//! What a command has added to other people's buckets, and may therefore change or delete.

use std::collections::HashSet;

use http::HeaderMap;
use quittance_catalog::model::Protocol;

use super::fields::Fields;
use super::header;
use super::recognition::Operation;

/// Each replaces the object at its key, unless it has `If-None-Match`.
pub const UPLOADS: [&str; 3] = ["s3:PutObject", "s3:CopyObject", "s3:CompleteMultipartUpload"];

#[derive(Default)]
pub struct Additions {
    /// Each of these and of the versions has its bucket first.
    keys: HashSet<(String, String)>,
    versions: HashSet<(String, String)>,
    /// The ids of its uploads in parts.
    uploads: HashSet<String>,
}

/// Lists the values of a field, which a deletion of many objects has once for each.
fn named(Operation { fields, .. }: &Operation, field: &str) -> Vec<(String, String)> {
    let bucket = fields.all("bucket").next().unwrap_or_default();
    let values = fields.iter().filter(|it| it.0.trim_start_matches("object.") == field);
    values.map(|(_, value)| (bucket.into(), value.into())).collect()
}

impl Additions {
    /// Says whether the request concerns nothing else. The source of a renaming is not looked at.
    pub fn cover(&self, operation: &Operation) -> bool {
        let (keys, versions) = (named(operation, "key"), named(operation, "versionid"));
        match &*operation.name {
            _ if keys.is_empty() => false,
            "s3:RenameObject" => false,
            "s3:AbortMultipartUpload" => {
                operation.fields.all("uploadid").all(|it| self.uploads.contains(it))
            }
            _ => {
                versions.iter().all(|it| self.versions.contains(it))
                    && (versions.len() == keys.len()
                        || keys.iter().all(|it| self.keys.contains(it)))
            }
        }
    }

    pub fn begin_upload(&mut self, reply: &[u8]) {
        let mut fields = Fields::default();
        fields.add_reply(Protocol::RestXml, reply);
        self.uploads.extend(fields.all("reply.uploadid").map(String::from));
    }

    /// Takes in a request that has succeeded, with the headers of its reply.
    pub fn follow(&mut self, operation: &Operation, reply: &HeaderMap) {
        let (name, keys) = (&*operation.name, named(operation, "key"));
        let version = header(reply, "x-amz-version-id");
        if let Some((bucket, _)) = keys.first().filter(|_| !["", "null"].contains(&version))
            && (UPLOADS.contains(&name) || name == "s3:DeleteObject")
        {
            self.versions.insert((bucket.clone(), version.into()));
        }
        match name {
            "s3:DeleteObject" | "s3:DeleteObjects" => {
                keys.iter().for_each(|it| _ = self.keys.remove(it))
            }
            _ if UPLOADS.contains(&name) => self.keys.extend(keys),
            _ => {}
        }
    }
}
