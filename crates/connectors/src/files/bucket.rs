//! The objects under a prefix of S3, Google Cloud Storage or Azure Blob Storage, from one listing.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use infill_core::catalog::{Bucket, Cloud};
use infill_core::text::{StableHasher, plain};
use infill_wire::words;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ObjectMeta, RetryConfig};

use super::Files;
use super::tree::{Entry, Tree};

const MOST_OBJECTS: usize = 5_000_000;

/// What a listing says of one object.
pub struct Object {
    /// Its ETag, or its size and time if the store gave none.
    version: String,
    /// In nanoseconds since 1970.
    written_at: i64,
}

/// A whole listing, with its keys cut into folders at each `/`.
pub struct Listing {
    objects: HashMap<PathBuf, Object>,
    folders: HashMap<PathBuf, Rc<[Entry]>>,
}

/// Every object whose key starts with `prefix`. A listing that breaks off is an error, and never a shorter list.
pub async fn list_objects(
    bucket: &Bucket,
    prefix: &str,
) -> Result<HashMap<PathBuf, Object>, String> {
    let explain = |error| listing_error(bucket, error);
    let store = connect(bucket).map_err(explain)?;
    let (mut objects, mut page_token) = (HashMap::new(), None);
    loop {
        let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
        let page = store.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options);
        let page = page.await.map_err(explain)?;
        let files = page.result.objects.into_iter().filter(|object| !stands_for_a_folder(object));
        objects.extend(
            files.map(|object| (PathBuf::from(object.location.as_ref()), Object::from(object))),
        );
        if objects.len() > MOST_OBJECTS {
            return Err(format!(
                "{bucket}/{prefix} has over {} objects; start the path with more of it that is fixed",
                words::number(MOST_OBJECTS as u64)
            ));
        }
        page_token = page.page_token.filter(|token| !token.is_empty());
        if page_token.is_none() {
            return Ok(objects);
        }
    }
}

/// Whether any key starts with `prefix`. It takes one request, however many objects there are.
pub async fn has_any_object(bucket: &Bucket, prefix: &str) -> Result<bool, String> {
    let store = connect(bucket).map_err(|error| listing_error(bucket, error))?;
    let options = PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() };
    let page = store.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options);
    let page = page.await.map_err(|error| listing_error(bucket, error))?;
    Ok(!page.result.objects.is_empty() || page.page_token.is_some_and(|token| !token.is_empty()))
}

fn listing_error(bucket: &Bucket, error: object_store::Error) -> String {
    let cause = words::shorten(&plain(&error.to_string()), 600);
    format!("{bucket} cannot be listed ({cause}); check {}", variables_to_check(bucket.cloud))
}

fn connect(bucket: &Bucket) -> object_store::Result<Box<dyn PaginatedListStore>> {
    crate::net::choose_cryptography();
    // The library's own default keeps trying for three minutes, and a scan can simply be repeated.
    let retry = RetryConfig {
        max_retries: 3,
        retry_timeout: Duration::from_secs(30),
        ..RetryConfig::default()
    };
    let is_plain_http = |variables: &[&str]| {
        variables.iter().any(|name| std::env::var(name).is_ok_and(|url| url.starts_with("http://")))
    };
    Ok(match bucket.cloud {
        Cloud::Amazon => {
            let builder =
                AmazonS3Builder::from_env().with_bucket_name(&bucket.name).with_retry(retry);
            let is_plain =
                is_plain_http(&["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"]);
            Box::new(builder.with_allow_http(is_plain).build()?)
        }
        Cloud::Google => Box::new(
            GoogleCloudStorageBuilder::from_env()
                .with_bucket_name(&bucket.name)
                .with_retry(retry)
                .build()?,
        ),
        Cloud::Azure => {
            let builder = MicrosoftAzureBuilder::from_env()
                .with_container_name(&bucket.name)
                .with_retry(retry);
            Box::new(builder.with_allow_http(is_plain_http(&["AZURE_STORAGE_ENDPOINT"])).build()?)
        }
    })
}

fn variables_to_check(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::Amazon => {
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL"
        }
        Cloud::Google => "GOOGLE_APPLICATION_CREDENTIALS",
        Cloud::Azure => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
    }
}

/// Consoles and Hadoop leave an empty object for each folder. The library takes the last `/` off its key, so
/// it is told from an empty file, such as `_SUCCESS` or `rows.csv`, by its name.
fn stands_for_a_folder(object: &ObjectMeta) -> bool {
    let name = object.location.filename().unwrap_or_default();
    object.size == 0
        && (name.ends_with("_$folder$") || !(name.starts_with('_') || name.contains('.')))
}

impl From<ObjectMeta> for Object {
    fn from(object: ObjectMeta) -> Self {
        let written_at = object.last_modified.timestamp_nanos_opt().unwrap_or_default();
        Self {
            version: object.e_tag.unwrap_or_else(|| format!("{} {written_at}", object.size)),
            written_at,
        }
    }
}

impl Listing {
    pub fn new(objects: HashMap<PathBuf, Object>) -> Self {
        let mut folders: HashMap<&Path, BTreeSet<Entry>> = HashMap::new();
        for key in objects.keys() {
            for (path, folder) in key.ancestors().zip(key.ancestors().skip(1)) {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                if !folders
                    .entry(folder)
                    .or_default()
                    .insert(Entry { name, is_folder: path != key })
                {
                    break;
                }
            }
        }
        let folders = folders
            .into_iter()
            .map(|(path, entries)| (path.to_owned(), entries.into_iter().collect()));
        Self { folders: folders.collect(), objects }
    }
}

impl Tree for Listing {
    fn list(&self, folder: &Path) -> io::Result<Rc<[Entry]>> {
        Ok(self.folders.get(folder).cloned().unwrap_or_default())
    }

    fn is_folder(&self, path: &Path) -> io::Result<Option<bool>> {
        let is_folder = self.folders.contains_key(path);
        Ok((is_folder || self.objects.contains_key(path)).then_some(is_folder))
    }
}

impl Files for Listing {
    fn start(&self) -> &Path {
        Path::new("")
    }

    fn add_to_fingerprint(&self, key: &Path, hasher: &mut StableHasher) -> io::Result<i64> {
        let object = self.objects.get(key).ok_or(io::ErrorKind::NotFound)?;
        hasher.add(key.as_os_str().as_encoded_bytes()).add(&object.version);
        Ok(object.written_at)
    }
}
