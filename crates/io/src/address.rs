//! Which addresses the page reader may reach.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

/// Private hosts that an admin has opened, each a name or an address, with a port or for any.
#[derive(Clone, Debug, Default)]
pub struct Allowed(Vec<String>);

impl Allowed {
    pub fn parse(list: &str) -> Self {
        Self(consort_domain::text::listed(Some(list.to_lowercase())))
    }

    pub fn has(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        self.0.iter().any(|allowed| allowed == host || *allowed == with_port)
    }

    /// What can be told before a name is resolved. Its addresses are checked when it is.
    pub fn admits(&self, url: &Url) -> bool {
        let public = match url.host() {
            Some(Host::Domain(_)) => true,
            Some(Host::Ipv4(address)) => is_public(address.into()),
            Some(Host::Ipv6(address)) => is_public(address.into()),
            None => false,
        };
        matches!(url.scheme(), "http" | "https") && (public || self.has(url))
    }
}

/// Whether `address` is one on the open internet, by IANA's registries of special addresses.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 88, 99, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // A network with only IPv6 reaches IPv4 addresses under this prefix.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(allowed: &str, url: &str) -> bool {
        Allowed::parse(allowed).admits(&Url::parse(url).unwrap())
    }

    #[test]
    fn no_spelling_of_a_private_address_is_admitted() {
        let hosts = [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.1",
            "0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.0.1",
            "169.254.0.1",
            "100.64.0.1",
            "224.0.0.1",
            "255.255.255.255",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[::10.0.0.1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
            "[fd00::1]",
            "[fe80::1]",
            "user@10.0.0.1",
        ];
        assert_eq!(hosts.into_iter().find(|host| admits("", &format!("http://{host}/"))), None);
        assert!(!admits("", "file:///etc/hosts") && !admits("example.com", "ftp://example.com/"));
    }

    #[test]
    fn public_addresses_and_listed_hosts_are_admitted() {
        assert!(
            ["172.32.0.1", "8.8.8.8", "[2606:4700::1]", "[64:ff9b::808:808]"]
                .iter()
                .all(|host| admits("", &format!("https://{host}/")))
        );
        assert_eq!(
            [80, 81]
                .map(|port| admits("wiki.corp, 10.0.0.1:80", &format!("http://10.0.0.1:{port}/"))),
            [true, false]
        );
    }
}
