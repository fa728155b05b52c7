//! Finds the values of a series that are far from those around them.
//!
//! A value is compared with the median of its neighbours, so that steady growth makes no outlier and
//! one outlier does not hide the next. A dip that comes back every seventh value, as a weekend does,
//! is a rhythm and not an outlier.

/// How many values on each side count as neighbours.
const REACH: usize = 14;
/// With fewer neighbours than this, nothing is usual yet.
const FEWEST_NEIGHBOURS: usize = 3;
/// An outlier is at least this many times greater or smaller than the median.
const LEAST_RATIO: f64 = 3.0;
/// It is also this many times further from the median than its neighbours typically are.
const LEAST_DEVIATIONS: f64 = 4.0;
const WEEK: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Below,
    Above,
}

/// Says of each value whether it is an outlier. A difference of less than `noise` never makes one.
pub fn find_outliers(values: &[Option<f64>], noise: f64) -> Vec<Option<Side>> {
    let judge = |index: usize| {
        let value = values[index]?;
        let around = index.saturating_sub(REACH)..values.len().min(index + REACH + 1);
        let others = around.filter(|&other| other != index);
        let neighbours: Vec<f64> = others.clone().filter_map(|other| values[other]).collect();
        let usual = median(neighbours.clone()).filter(|_| neighbours.len() >= FEWEST_NEIGHBOURS)?;
        let spread = median(neighbours.iter().map(|other| (other - usual).abs()).collect())?;
        let weeks_away = others.filter(|other| other.abs_diff(index) % WEEK == 0);
        let on_the_same_weekday: Vec<f64> = weeks_away.filter_map(|other| values[other]).collect();
        let alike =
            on_the_same_weekday.iter().filter(|other| !are_far_apart(value, **other)).count();
        let is_rhythm = alike * 2 > on_the_same_weekday.len();
        let stands_out = are_far_apart(value, usual)
            && (value - usual).abs() > noise.max(LEAST_DEVIATIONS * spread);
        (stands_out && !is_rhythm).then_some(if value < usual { Side::Below } else { Side::Above })
    };
    (0..values.len()).map(judge).collect()
}

fn are_far_apart(one: f64, other: f64) -> bool {
    one.abs().max(other.abs()) > LEAST_RATIO * one.abs().min(other.abs())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outliers(value: impl Fn(usize) -> f64) -> Vec<(usize, Side)> {
        let values: Vec<Option<f64>> = (0..60).map(|day| Some(value(day))).collect();
        let found = find_outliers(&values, 0.0).into_iter().enumerate();
        found.filter_map(|(day, side)| Some((day, side?))).collect()
    }

    #[test]
    fn growth_and_weekends_are_usual() {
        assert_eq!(outliers(|day| 1.05_f64.powi(day as i32)), []);
        assert_eq!(outliers(|day| if day % 7 < 2 { 100.0 } else { 1000.0 }), []);
    }

    #[test]
    fn a_few_days_with_a_tenth_of_the_rows_and_a_spike_stand_out() {
        let rows = |day| match day {
            20..23 => 100.0,
            40 => 9000.0,
            _ => 1000.0 + (day % 5) as f64 * 30.0,
        };
        assert_eq!(
            outliers(rows),
            [(20, Side::Below), (21, Side::Below), (22, Side::Below), (40, Side::Above)]
        );
    }
}
