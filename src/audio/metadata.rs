//! What a broadcast WAV says about its sound: `bext` (EBU Tech 3285), iXML, markers and tags.

/// The chunks that do not hold for other samples or another file. All others are kept, known or not.
const DROPPED: [&[u8; 4]; 22] = [
    // How the samples are stored.
    b"fmt ", b"data", b"fact", b"ds64", b"mext", b"slnt", b"wavl", // Padding.
    b"JUNK", b"JUNQ", b"PAD ", b"FLLR", b"filr", b"elm1", b"elmo",
    // Peaks, waveform overviews and analyses.
    b"PEAK", b"levl", b"ovwf", b"minf", b"DGDA", b"qlty", // A checksum and a signature of the samples.
    b"MD5 ", b"C2PA",
];
/// Most metadata has some kilobytes, and that of object audio some megabytes; this bounds what a damaged size can cost.
const MAX_BYTES: usize = 64 << 20;
/// The size of `bext` with no coding history.
const BEXT_BYTES: usize = 602;
/// Where the originator's name lies in `bext`.
const ORIGINATOR_AT: usize = 256;
/// Where the time reference lies: after the description, originator, reference, date and time.
pub(super) const TIME_REFERENCE_AT: usize = 256 + 32 + 32 + 10 + 8;

/// A WAV file's broadcast extension, iXML, markers, tags and other chunks, byte for byte, but for those that
/// describe its very samples, such as peaks and checksums. Other formats have none. Those of a big-endian file are turned
/// into the usual byte order.
///
/// Markers and the time reference count samples, so they hold only for a file of the same rate and timing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    chunks: Vec<Chunk>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Chunk {
    pub name: [u8; 4],
    pub body: Vec<u8>,
}

impl Metadata {
    /// Nothing but the time of the first sample, in samples since midnight.
    pub fn starting_at(time_reference: u64) -> Self {
        let mut body = vec![0; BEXT_BYTES];
        body[ORIGINATOR_AT..][..5].copy_from_slice(b"unmix");
        body[TIME_REFERENCE_AT..][..8].copy_from_slice(&time_reference.to_le_bytes());
        Self { chunks: vec![Chunk { name: *b"bext", body }] }
    }

    /// The time of the first sample, in samples since midnight.
    pub fn time_reference(&self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.body(b"bext")?.get(TIME_REFERENCE_AT..)?.first_chunk()?))
    }

    /// The name that iXML gives a channel, which counts from 0.
    pub fn track_name(&self, channel: usize) -> Option<String> {
        let text = String::from_utf8_lossy(self.body(b"iXML")?);
        // Recorders pad the chunk, so that it can be edited in place.
        let document = roxmltree::Document::parse(text.split('\0').next()?).ok()?;
        let list = document.root_element().children().find(|node| node.has_tag_name("TRACK_LIST"))?;
        let mut tracks = list.children().filter(|node| node.has_tag_name("TRACK")).enumerate();
        let (_, track) = tracks.find(|&(place, track)| {
            let number = field(track, "INTERLEAVE_INDEX").and_then(|number| number.parse().ok());
            number.unwrap_or(place + 1) == channel + 1
        })?;
        field(track, "NAME").map(str::to_owned)
    }

    pub(super) fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// Whether a chunk of this name and size is one to keep.
    pub(super) fn takes(&self, name: &[u8; 4], bytes: usize) -> bool {
        let held: usize = self.chunks.iter().map(|chunk| chunk.body.len()).sum();
        !DROPPED.iter().any(|dropped| dropped.eq_ignore_ascii_case(name)) && bytes <= MAX_BYTES - held
    }

    pub(super) fn push(&mut self, chunk: Chunk) {
        self.chunks.push(chunk);
    }

    /// Editors append a chunk that has outgrown its place, so the last one holds.
    fn body(&self, name: &[u8; 4]) -> Option<&[u8]> {
        self.chunks.iter().rfind(|chunk| chunk.name == *name).map(|chunk| &chunk.body[..])
    }
}

/// The text of a child element, unless it is blank.
fn field<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(name))?.text().map(str::trim).filter(|text| !text.is_empty())
}
