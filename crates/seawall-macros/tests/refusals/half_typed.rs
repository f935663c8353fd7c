#[renamed::cached(ttl = "5m")]
async fn length(text: &str) -> std::io::Result<usize> {
    let trimmed = text.;
    Ok(text.len())
}

#[renamed::evicts(length(text))]
fn write(text: &str) -> u8 {
    "wrong"
}

fn main() {
    length_cache().clear();
}
