//! Checks the settings of a SQLite store, and which files it refuses to open.

use super::{Store, params};

/// The first column of the query's first row.
async fn query_text(store: &Store, sql: &str) -> String {
    store.write().await.unwrap().fetch(sql, params![]).await.unwrap()[0].get(0).unwrap()
}

#[tokio::test]
async fn commits_are_durable_on_a_sqlite_that_is_safe_with_many_writers() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open("store.db", dir.path()).await.unwrap();
    assert_eq!(query_text(&store, "PRAGMA journal_mode").await, "wal");
    assert_eq!(query_text(&store, "PRAGMA synchronous").await, "2");
    // Earlier versions can corrupt a write-ahead log that several processes write.
    let version: Vec<u32> = query_text(&store, "SELECT sqlite_version()")
        .await
        .split('.')
        .map(|part| part.parse().unwrap())
        .collect();
    assert!(version >= vec![3, 51, 3], "{version:?}");
}

#[tokio::test]
async fn a_newer_store_and_another_programs_database_are_refused_untouched() {
    let changes = [
        ("INSERT INTO infill_migrations VALUES (999)", "a newer infill"),
        ("DROP TABLE infill_migrations", "other program's"),
    ];
    for (change, expected) in changes {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("store.db");
        let store = Store::open("store.db", dir.path()).await.unwrap();
        let mut tx = store.write().await.unwrap();
        tx.execute(change, params![]).await.unwrap();
        tx.commit().await.unwrap();
        store.close().await;
        let before = std::fs::read(&path).unwrap();
        let message = Store::open("store.db", dir.path()).await.err().unwrap().message;
        assert!(message.contains(expected), "{message}");
        assert!(std::fs::read(&path).unwrap() == before);
    }
}
