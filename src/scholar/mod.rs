//! Reading references and checking them against scholarly indexes. No web and no project tables.
