// Uses the parts of Rust's runtime that keep blocks for themselves. With an argument, it leaks 100 bytes.
thread_local!(static NAME: String = String::from("name"));

fn main() {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    NAME.with(|name| println!("{} {:?}", name, std::thread::current().id()));
    std::thread::spawn(|| eprintln!("thread")).join().unwrap();
    let _ = std::panic::catch_unwind(|| panic!("caught"));
    if std::env::args().count() > 1 {
        println!("{:p}", Box::leak(Box::new([0u8; 100])));
    }
}
