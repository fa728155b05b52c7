//! Scans of an object store, against a real MinIO.

use std::sync::{Arc, Mutex};

use crate::servers::endpoint::{Endpoint, Response};
use crate::servers::minio::{ACCESS_KEY, Minio, SECRET_KEY};
use crate::support::*;

fn project_on(endpoint: String, day_count: u32, path: &str) -> Project {
    let source = daily_without_command("drops", day_count, &format!("scan = '{path}'"));
    let mut project = Project::new(source + &daily("report", 3, "depends_on = ['drops']"));
    project.env.extend([
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY.to_owned()),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.to_owned()),
    ]);
    project
}

#[test]
#[ignore = "needs MinIO"]
fn twenty_thousand_objects_take_one_listing_and_one_that_breaks_off_records_nothing() {
    let minio = Minio::start();
    let address = minio.address();
    let (minio, requests_until_it_dies) =
        (Arc::new(Mutex::new(Some(minio))), Arc::new(Mutex::new(usize::MAX)));
    let relay = Endpoint::start({
        let (minio, left) = (minio.clone(), requests_until_it_dies.clone());
        move |request| {
            let mut left = left.lock().unwrap();
            *left = left.saturating_sub(1);
            if *left > 0 {
                return request.forward(address);
            }
            minio.lock().unwrap().take();
            Response::HangUp
        }
    });
    let project = project_on(relay.url.clone(), 100, "s3://lake/events/dt={{ start_date }}/*.csv");
    for day in jiff::civil::date(2024, 1, 1).series(jiff::Span::new().days(1)).take(100) {
        let folder = project.path(&format!("events/dt={day}"));
        std::fs::create_dir_all(&folder).unwrap();
        (0..200).for_each(|part| std::fs::write(folder.join(format!("{part}.csv")), "1").unwrap());
    }
    let with_minio = |action: &dyn Fn(&Minio)| action(minio.lock().unwrap().as_ref().unwrap());
    with_minio(&|minio| minio.put_folder(&project.path(""), "events"));

    assert_eq!(project.json("scan")["assets"][0]["new"], 100);
    assert!((20..=25).contains(&relay.received("").len()), "{}", relay.received("").len());
    project.json("run report");

    // Writing the same bytes again keeps the ETag, and so is no change.
    with_minio(&|minio| minio.put("events/dt%3D2024-01-01/7.csv", "1"));
    with_minio(&|minio| minio.put("events/dt%3D2024-01-02/7.csv", "2"));
    let scanned = &project.json("scan")["assets"][0];
    assert_eq!((&scanned["changed"], &scanned["selection"]), (&1.into(), &"2024-01-02".into()));
    assert_eq!(project.grid("report"), "#u#");

    with_minio(&|minio| minio.put("events/dt%3D2024-01-01/7.csv", "3"));
    *requests_until_it_dies.lock().unwrap() = 3;
    let broken = project.run("scan");
    assert_eq!(broken.code, 4);
    assert_says(
        broken.stderr,
        "the scan of drops failed, and changed nothing: s3://lake cannot be listed",
    );
    assert_eq!(project.grids("drops report"), "#".repeat(100) + " #u#");
}

#[test]
#[ignore = "needs MinIO"]
fn a_refused_or_empty_listing_is_no_loss_of_data_and_a_folders_marker_is_no_data() {
    let minio = Minio::start();
    let mut project =
        project_on(format!("http://{}", minio.address()), 3, "s3://lake/in/{{ start_date }}");
    minio.put("in/2024-01-01/a/rows.csv", "1");
    minio.put("in/2024-01-02/_SUCCESS", "");
    minio.put("in/2024-01-03/", "");
    project.json("scan");
    assert_eq!(project.grid("drops"), "##.");
    assert_eq!(project.diagnose("bucket"), "ok s3://lake/in/: it can be listed => -\n");
    minio.delete("in/2024-01-02/_SUCCESS");
    project.json("scan");
    assert_eq!(project.grid("drops"), "#..");

    minio.delete("in/2024-01-01/a/rows.csv");
    assert_says(project.run("scan").stderr, "the folder s3://lake/in/ is not there");
    project.env.push(("AWS_SECRET_ACCESS_KEY", "a-wrong-secret".to_owned()));
    assert_says(project.run("scan").stderr, "SignatureDoesNotMatch");
    assert_says(project.diagnose("bucket"), "=> check AWS_ACCESS_KEY_ID");
    assert_eq!(project.grid("drops"), "#..");
}

#[test]
fn an_address_that_cannot_be_listed_is_refused_with_its_line() {
    for (scan, message) in [
        ("'ftp://lake/{{ start_date }}'", "starts with ftp://, which cannot be listed"),
        ("'s3://lake-{{ start_date }}/rows'", "must name one bucket"),
        ("{ path = 'gs://lake/{{ start_date }}', content = true }", "remove `content`"),
    ] {
        let refusal = Project::new(daily_without_command("drops", 3, &format!("scan = {scan}")))
            .refuses("check");
        assert_says(&refusal, "infill.toml:4");
        assert_says(refusal, message);
    }
}
