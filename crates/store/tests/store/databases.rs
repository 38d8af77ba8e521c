use callboard_core::attempt::Artifact;
use callboard_core::board::Consent;
use callboard_store::{Error, Filter, NewTask, Store};
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_board_is_copied_whole_and_goes_on_from_where_it_was() {
    for board in boards().await {
        board.ben_grants(Consent::Allow, None).await;
        let lease = board.running(new("done", "coder")).await;
        board.write_artifact(&lease, 1, Artifact::Patch, 0, b"\xff\0").await.unwrap();
        board.pass(&lease).await;
        let labelled = (0..130).map(|n| {
            let mut task = new(&n.to_string(), "coder");
            task.spec.labels = vec!["ui".into()];
            board.put(task)
        });
        join_all(labelled).await;
        let contents = async |store: &Store| {
            let tasks = store.tasks(Filter { limit: 999, ..Filter::default() }).await.unwrap();
            let patch = store.read_artifact(&lease.task, 1, Artifact::Patch, 0).await.unwrap();
            let (events, record) =
                (store.events(None, 0, 999).await.unwrap(), store.track_record(&ana()).await);
            (
                tasks,
                patch,
                events,
                record.unwrap(),
                store.counts().await.unwrap(),
                store.members().await.unwrap(),
            )
        };
        for place in Place::each().await {
            let copy = place.connect().await;
            assert!(board.copy_into(&copy).await.unwrap().contains(&("labels", 130)));
            assert_eq!(contents(&copy).await, contents(&board).await);
            assert!(matches!(board.copy_into(&copy).await, Err(Error::NotEmpty)));
            copy.post(&new("next", "coder"), NOW).await.unwrap();
            assert_eq!(copy.last_event().await.unwrap(), board.last_event().await.unwrap() + 1);
        }
    }
}

#[tokio::test]
async fn a_write_that_fails_undoes_none_of_those_made_with_it() {
    for board in boards().await {
        let tasks: Vec<NewTask> = (0..20).map(|n| new(&(n / 2).to_string(), "coder")).collect();
        let posted = join_all(tasks.iter().map(|task| board.post(task, NOW))).await;
        assert_eq!(posted.iter().filter(|result| result.is_ok()).count(), 10);
        assert_eq!(board.events(None, 0, 99).await.unwrap().len(), 10);
    }
}

#[tokio::test]
async fn a_refused_statement_fails_none_of_those_that_share_its_commit() {
    let Some(place) = Place::postgres().await else { return };
    let board = Board::at(place).await;
    let mut leases = Vec::new();
    for id in ["a", "b", "c", "d"] {
        leases.push(board.running(new(id, "coder")).await);
    }
    let rule =
        format!("ALTER TABLE tasks ADD CHECK (id <> 'c' OR expires_at < {})", later(99).as_microsecond());
    board.place.client().await.batch_execute(&rule).await.unwrap();
    let renewed = join_all(leases.iter().map(|lease| board.renew(lease, LEASE, later(99)))).await;
    assert_eq!(renewed.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false, true]);
}

#[tokio::test]
async fn a_row_that_another_server_has_locked_holds_up_no_other_task() {
    let Some(place) = Place::postgres().await else { return };
    let board = Board::at(place).await;
    let (stuck, free) =
        (board.running(new("stuck", "coder")).await, board.running(new("free", "coder")).await);
    let other = board.place.client().await;
    other.batch_execute("BEGIN; SELECT 1 FROM tasks WHERE id = 'stuck' FOR UPDATE").await.unwrap();
    let (waited, ()) = tokio::join!(board.renew(&stuck, LEASE, NOW), async {
        board.renew(&free, LEASE, NOW).await.unwrap();
        other.batch_execute("COMMIT").await.unwrap();
    });
    waited.unwrap();
}

#[tokio::test]
async fn a_database_of_a_newer_version_is_refused() {
    const UPGRADE: &str = "INSERT INTO migrations VALUES (1000)";
    for Board { place, .. } in &boards().await {
        match place.url.strip_prefix("sqlite:") {
            Some(file) => rusqlite::Connection::open(file).unwrap().execute_batch(UPGRADE).unwrap(),
            None => place.client().await.batch_execute(UPGRADE).await.unwrap(),
        }
        assert!(matches!(Store::connect(&place.url).await, Err(Error::Newer)));
    }
}

#[tokio::test]
async fn no_error_shows_a_password() {
    let mut urls: Vec<String> = [
        "mysql://ana:hunter2@127.0.0.1/board",
        "postgres://ana:hunter2@127.0.0.1:port/board",
        "postgres://ana:hunter2@127.0.0.1/board?sslmode=sometimes",
    ]
    .map(String::from)
    .into();
    urls.extend(Place::postgres().await.map(|place| format!("{}&user=nobody&password=hunter2", place.url)));
    for url in urls {
        let error = Store::connect(&url).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn each_sslmode_connects_encrypts_and_refuses_as_it_does_for_psql() {
    let Ok(authority) = std::env::var("CALLBOARD_TEST_POSTGRES_CA") else { return };
    let other = std::env::var("CALLBOARD_TEST_POSTGRES_OTHER_CA").unwrap();
    let encrypted = "SELECT 1 FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE ssl AND application_name = current_setting('application_name')";
    let mut cases = Vec::new();
    for mode in ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] {
        // The server's certificate is for 127.0.0.1, and not for localhost.
        for host in ["127.0.0.1", "localhost"] {
            cases.extend([None, Some(&authority), Some(&other)].map(|roots| (mode, host, roots)));
        }
    }
    for (mode, host, roots) in cases {
        let place = Place::postgres().await.unwrap();
        let roots = roots.map(|file| format!("&sslrootcert={file}")).unwrap_or_default();
        let url = format!("{}&sslmode={mode}{roots}", place.url.replace("127.0.0.1", host));
        let case = format!("{mode} at {host}{roots}");
        let mut psql = std::process::Command::new("psql");
        let psql = psql
            .args([&url, "-AtXc", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"])
            .output()
            .unwrap();

        match Store::connect(&url).await {
            Ok(store) => {
                assert!(psql.status.success(), "{case}");
                let is_encrypted = !place.client().await.query(encrypted, &[]).await.unwrap().is_empty();
                // With `prefer`, psql turns to plain text if it cannot verify a certificate. Callboard stays encrypted.
                assert_eq!(is_encrypted, psql.stdout == b"t\n" || mode == "prefer", "{case}");
                store.close().await;
            }
            Err(refusal) => {
                assert!(!psql.status.success(), "{case}: {refusal}");
                assert!(refusal.to_string().contains("sslrootcert=FILE"), "{case}: {refusal}");
            }
        }
    }
}

#[tokio::test]
async fn a_pooler_works_in_session_mode_and_is_refused_by_name_in_transaction_mode() {
    let Ok(pooler) = std::env::var("CALLBOARD_TEST_POSTGRES_POOLER") else { return };
    let refusal = Store::connect(&format!("{pooler}/transactions")).await.unwrap_err();
    assert!(refusal.to_string().contains("a pooler in transaction mode"), "{refusal}");

    let store = Store::connect(&format!("{pooler}/sessions")).await.unwrap();
    let lease = store.start(&"a".into(), &Default::default(), &claimant(), NOW).await.unwrap();
    assert!(store.record(&lease, &failed(), NOW).await.unwrap());
}

#[tokio::test]
async fn a_task_with_no_ticket_or_no_holder_has_sqls_null_there() {
    const SELECT: &str =
        "SELECT (SELECT id FROM tasks WHERE ticket IS NULL) || (SELECT id FROM tasks WHERE holder IS NULL)";
    for board in boards().await {
        let lease = board.start(&"a".into(), &Default::default(), &claimant(), NOW).await.unwrap();
        board.record(&lease, &failed(), NOW).await.unwrap();
        board.restart(&lease.task, &Default::default(), &claimant(), NOW).await.unwrap();
        board.request_cancel(&board.put(new("b", "coder")).await.id, NOW).await.unwrap();
        let found: String = match board.place.url.strip_prefix("sqlite:") {
            Some(file) => {
                rusqlite::Connection::open(file).unwrap().query_row(SELECT, [], |row| row.get(0)).unwrap()
            }
            None => board.place.client().await.query_one(SELECT, &[]).await.unwrap().get(0),
        };
        assert_eq!(found, "ab");
    }
}
