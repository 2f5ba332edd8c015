//! Fetches result pages and reduces them to the passages that were searched for.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use tokio::net::lookup_host;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use url::{Host, Url};

use super::documents::SourceText;
use super::index::Index;
use super::{AttemptError, Excerpt, Wanted, http};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;
const CONCURRENCY: usize = 8;

pub struct Pages {
    client: reqwest::Client,
    vetted: Arc<VettedHosts>,
    /// Tells the addresses that are not fetched; absent where private ones are allowed.
    is_barred: Option<fn(IpAddr) -> bool>,
    slots: Semaphore,
}

impl Pages {
    pub fn new(allow_private: bool) -> Result<Self> {
        Self::barring((!allow_private).then_some(is_private))
    }

    fn barring(is_barred: Option<fn(IpAddr) -> bool>) -> Result<Self> {
        let vetted = Arc::new(VettedHosts::default());
        let client = http::builder().timeout(TIMEOUT);
        Ok(Self {
            client: client.dns_resolver(vetted.clone()).build()?,
            vetted,
            is_barred,
            slots: Semaphore::new(CONCURRENCY),
        })
    }

    /// Fetches and reduces a page. A failure is not tried again: the search snippet stands in.
    pub async fn read(&self, url: &str, wanted: &[Wanted]) -> Result<Excerpt, AttemptError> {
        let _slot = self.slots.acquire().await;
        let (url, wanted) = (url.to_owned(), wanted.to_vec());
        let (bytes, content_type) = self.fetch(&url).await?;
        let reduce = tokio::task::spawn_blocking(move || {
            let source = SourceText::read(&bytes, &url, content_type.as_deref())?;
            Index::excerpt_of(&url, source, &wanted)
        });
        let too_slow = |_| anyhow!("it takes more than {} s to read", TIMEOUT.as_secs());
        let reduced = timeout(TIMEOUT, reduce).await.map_err(too_slow)?;
        Ok(reduced.map_err(anyhow::Error::from)??)
    }

    async fn fetch(&self, url: &str) -> Result<(Vec<u8>, Option<String>)> {
        let mut url = Url::parse(url).context("not a web address")?;
        for _ in 0..=MAX_REDIRECTS {
            if let Some(is_barred) = self.is_barred {
                self.vetted.admit(&url, is_barred).await?;
            }
            let response = self.client.get(url.clone()).send().await;
            let response = response.map_err(|error| anyhow!(http::cause(&error)))?;
            let status = response.status();
            match http::header(&response, LOCATION) {
                Some(next) if status.is_redirection() => url = url.join(&next)?,
                _ if status.is_success() => {
                    let content_type = http::header(&response, CONTENT_TYPE);
                    let bytes = http::body(response).await.map_err(anyhow::Error::msg)?;
                    return Ok((bytes, content_type));
                }
                _ => bail!("the site answered {status}"),
            }
        }
        bail!("the site redirected more than {MAX_REDIRECTS} times")
    }
}

/// The public addresses of the hosts admitted so far.
///
/// Connections use these, so a name cannot turn private between the check and the request.
#[derive(Default)]
struct VettedHosts(Mutex<HashMap<String, Vec<SocketAddr>>>);

impl VettedHosts {
    async fn admit(&self, url: &Url, is_barred: fn(IpAddr) -> bool) -> Result<()> {
        let addresses: Vec<SocketAddr> = match url.host().context("not a web address")? {
            Host::Ipv4(ip) => vec![(ip, 0).into()],
            Host::Ipv6(ip) => vec![(ip, 0).into()],
            // Behind a proxy a name need not resolve here. Without one, the request then fails.
            Host::Domain(name) => lookup_host((name, 0)).await.into_iter().flatten().collect(),
        };
        if addresses.iter().any(|address| is_barred(address.ip())) {
            bail!("it is on a private address; set search.allow_private = true to fetch it");
        }
        let mut hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        hosts.insert(url.host_str().unwrap_or_default().to_owned(), addresses);
        Ok(())
    }
}

impl Resolve for VettedHosts {
    fn resolve(&self, name: Name) -> Resolving {
        let hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = hosts.get(name.as_str()).cloned();
        Box::pin(async move {
            let addresses = match known {
                Some(addresses) => addresses,
                None => lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// 198.18.0.0/15 counts as public: proxies such as Clash give every site an address in it.
fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => match ip.octets() {
            // Reserved, multicast and carrier-grade NAT.
            [0 | 224..=255, ..] | [100, 64..128, ..] | [192, 0, 0, _] => true,
            _ => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
        },
        IpAddr::V6(ip) => match ip.segments() {
            // 6to4, NAT64 and the old form carry an IPv4 address, as `::` and `::1` seem to.
            [0x2002, high, low, ..]
            | [0x64, 0xff9b, .., high, low]
            | [0, 0, 0, 0, 0, 0, high, low] => {
                is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Unique local, link-local, site-local and multicast.
            [first, ..] => first >= 0xfc00,
        },
    }
}

#[cfg(test)]
mod tests {
    use wiremock::matchers::path;
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    async fn serve(site: &MockServer, at: &str, reply: ResponseTemplate) {
        Mock::given(path(at)).respond_with(reply).mount(site).await;
    }

    #[tokio::test]
    async fn a_private_page_is_fetched_only_when_allowed() {
        let site = MockServer::start().await;
        let moved = ResponseTemplate::new(302).insert_header("location", "/tides");
        serve(&site, "/old", moved).await;
        let page = ResponseTemplate::new(200).set_body_string("Tides make 240 MW.");
        serve(&site, "/tides", page).await;
        let wanted = [Wanted::example("tides", "tides")];

        let guarded = Pages::new(false).unwrap();
        for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
            let url = format!("http://{host}:{}/old", site.address().port());
            let refusal = guarded.read(&url, &wanted).await.unwrap_err();
            assert!(refusal.error.contains("allow_private"), "{refusal}");
        }
        assert!(site.received_requests().await.unwrap().is_empty());

        let url = format!("{}/old", site.uri());
        let excerpt = Pages::new(true).unwrap().read(&url, &wanted).await.unwrap();
        assert!(excerpt.passages[0].text.contains("240 MW"));
    }

    /// Only Linux has a second loopback address, which here stands for a private one.
    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_redirect_to_a_private_address_is_not_followed() {
        let listener = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        let private = MockServer::builder().listener(listener).start().await;
        let public = MockServer::start().await;
        let moved = ResponseTemplate::new(302).insert_header("location", private.uri());
        serve(&public, "/", moved).await;

        let pages = Pages::barring(Some(|ip| ip != Ipv4Addr::LOCALHOST)).unwrap();
        let refusal = pages.read(&public.uri(), &[]).await.unwrap_err();
        assert!(refusal.error.contains("allow_private"), "{refusal}");
        assert_eq!(public.received_requests().await.unwrap().len(), 1);
        assert!(private.received_requests().await.unwrap().is_empty());
    }

    #[test]
    fn an_address_is_private_in_any_spelling() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 169.254.7.7 172.16.0.1 192.168.1.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: \
                       fd00::1 fe80::1 ff02::1";
        let public = "203.0.113.9 198.18.0.5 2001:db8::1 64:ff9b::cb00:7109";
        for (addresses, expected) in [(private, true), (public, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
