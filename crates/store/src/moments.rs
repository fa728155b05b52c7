//! When each revision was recorded, by which the reported times of an outside run are placed among them.

use infill_core::schedule::SchedulerState;
use infill_core::status::{CLOCK_MARGIN_MILLIS, ClockTimes, ReportedTimes, Revision, Timing};
use infill_core::time::UnixMillis;
use infill_wire::Result;

use super::{Transaction, params};

/// `gc` leaves about one moment in each stretch of this length.
const THINNED_MILLIS: i64 = 600_000;

impl Transaction {
    /// Notes the end of the last write and the start of this one, unless both fall in one second.
    pub(super) async fn save_moment(
        &mut self,
        SchedulerState { clock, written_at, .. }: &SchedulerState,
    ) -> Result<()> {
        let sql = if clock < written_at {
            // The clock was set back, so it no longer says anything of what came after this time.
            "DELETE FROM moments WHERE passed_at > $1"
        } else if clock.seconds() != written_at.seconds() {
            "INSERT INTO moments SELECT revision, written_at, $1 FROM counters WHERE true ON CONFLICT DO NOTHING"
        } else {
            return Ok(());
        };
        self.execute(sql, params![*clock]).await.map(drop)
    }

    /// The last revision that was certainly recorded before another machine's clock showed `instant`.
    pub async fn revision_before(&mut self, instant: UnixMillis) -> Result<Revision> {
        let sql = "SELECT COALESCE(
            (SELECT revision FROM counters WHERE written_at <= $1),
            (SELECT revision FROM moments WHERE reached_at <= $1 ORDER BY reached_at DESC, revision DESC LIMIT 1), 0)";
        self.fetch_revision(sql, instant - CLOCK_MARGIN_MILLIS).await
    }

    /// Places reported times among the revisions. A clock that reports the future is fast by at least that much, so
    /// both times are then set back.
    pub async fn timing_of(&mut self, times: ClockTimes, now: UnixMillis) -> Result<Timing> {
        let ahead = (times.ended_at.max(times.began_at) - now).max(0);
        let began_at = times.began_at - ahead;
        let times =
            ClockTimes { began_at, ended_at: (times.ended_at - ahead).max(began_at), ..times };
        let sql = "SELECT COALESCE(
            (SELECT revision FROM moments WHERE passed_at >= $1 ORDER BY passed_at, revision LIMIT 1),
            (SELECT revision FROM counters))";
        let until = self.fetch_revision(sql, times.ended_at + CLOCK_MARGIN_MILLIS).await?;
        Ok(Timing {
            began: self.revision_before(began_at).await?,
            reported: Some(ReportedTimes { times, until }),
        })
    }

    async fn fetch_revision(&mut self, sql: &str, instant: UnixMillis) -> Result<Revision> {
        self.fetch_first(sql, params![instant])
            .await?
            .map_or(Ok(Revision::EMPTY_STORE), |row| row.get(0))
    }

    /// A run from before `instant` that is reported after this is placed less finely, and so is more often in doubt.
    pub(super) async fn thin_moments(&mut self, instant: UnixMillis) -> Result<()> {
        let sql = format!(
            "DELETE FROM moments WHERE passed_at <= $1 AND reached_at / {THINNED_MILLIS} = passed_at / {THINNED_MILLIS}"
        );
        self.execute(&sql, params![instant]).await.map(drop)
    }
}
