//! Aligned columns, as kubectl prints them.

use std::fmt;
use std::io::Write as _;

use anstyle::Style;
use tabwriter::TabWriter;

use super::{HEADING, safe};

/// Rows of cells under a heading. Cells are made safe for a terminal.
pub(in crate::cli) struct Table {
    tabbed: String,
}

impl Table {
    pub(in crate::cli) fn new(headings: &[&str]) -> Self {
        Self {
            tabbed: headings.join("\t") + "\n",
        }
    }

    pub(in crate::cli) fn row(&mut self, cells: &[&str]) {
        let cells: Vec<_> = cells.iter().map(|cell| safe(cell)).collect();
        self.tabbed += &(cells.join("\t") + "\n");
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = TabWriter::new(Vec::new()).padding(3);
        writer
            .write_all(self.tabbed.as_bytes())
            .map_err(|_| fmt::Error)?;
        let aligned = writer.into_inner().map_err(|_| fmt::Error)?;
        let mut style = HEADING;
        for line in String::from_utf8_lossy(&aligned).lines() {
            writeln!(formatter, "{style}{}{style:#}", line.trim_end())?;
            style = Style::new();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_in_its_column() {
        let mut table = Table::new(&["NAME", "OWNER"]);
        table.row(&["a\tb\nc", "helm"]);
        let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(plain, "NAME      OWNER\na\\tb\\nc   helm\n");
    }
}
