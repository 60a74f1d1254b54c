//! The charts of a leaderboard's views.

use super::leaderboard::Leaderboard;
use super::views::View;
use crate::db::column;
use crate::report::Format;
use crate::report::chart::{self, Axis, Dot, DotRow, Point, Series};

impl View {
    /// As SVG, if the view has one.
    pub fn chart(self, board: &Leaderboard) -> Option<String> {
        let axis = |title| Axis::new(title, Format::Decimal(3)).covering([0.0]);
        let table = self.table(board, None);
        table.rows.first()?;
        Some(match self {
            Self::Detection => {
                let rows = column(&board.rows, |row| {
                    let [(f1, interval), ..] = row.detection.headline();
                    DotRow {
                        name: row.name.clone(),
                        dots: vec![Dot { value: Some(f1), interval }],
                        baseline: row.rank.is_none(),
                    }
                });
                chart::dots(&table.title, axis("F1 per paper"), &[], &rows)
            }
            Self::Tradeoff => {
                let points = column(&board.rows, |row| {
                    let mean = row.detection.per_paper_mean;
                    Point {
                        name: row.name.clone(),
                        x: Some(mean.recall),
                        y: Some(mean.precision),
                        baseline: row.rank.is_none(),
                    }
                });
                chart::scatter(&table.title, axis("Recall"), axis("Precision"), &points)
            }
            Self::Types => {
                let rows = column(&table.rows, |row| {
                    Series::new(table.columns[0].shown(&row.cells[0]), row.cells[2..].iter().map(|cell| cell.value))
                });
                chart::heat_map(
                    &table.title,
                    Format::Percent,
                    &column(&table.columns[2..], |system| system.name.clone()),
                    &rows,
                )
            }
            Self::Strategies | Self::Explanations | Self::Cost => return None,
        })
    }
}
