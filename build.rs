fn main() {
    // DATABASE_URL names the server to run against. The build must not call it, so queries are checked against `.sqlx`.
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo:rustc-env=SQLX_OFFLINE=true");
    }
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE");
    println!("cargo:rerun-if-changed=migrations");
}
