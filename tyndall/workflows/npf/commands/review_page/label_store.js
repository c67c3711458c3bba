/* A reviewer's labels, kept in the browser's storage.

Each label has a key of its own, so two tabs never write over each other's. The key names a station
and a date, and nothing of the model or of the page's other days.

Files do not name their station, so its data does. A label is stored with the marks (digests) of its
day and of a few others, and a page that has any of those days is of that station. So is a page of
other dates that was made from the same folder under the same name. Any other labels in the storage
may be another station's, so they are offered, and never applied unasked.

A stored record has:
  label  the class, or null for a label that was taken back
  time   when it was given, in ms; of two records for a date, the later wins
  marks  the digests that tell its station
  place  the digest of the page's folder, a space, and the page's path
  span   the page's first and last date
*/

const DATE = /^\d{4}-\d\d-\d\d$/;
const LABEL_KEY = /^tyndall-npf\/(?<station>\w+)\/(?<date>\d{4}-\d\d-\d\d)$/;
// Version 0.1 kept a page's labels together, with no trace of the station.
const WHOLE_PAGE_KEY = /^[0-9a-f]{32}$/;

class LabelStore {
  constructor(days, folder) {
    this.folder = folder;
    this.markedDays = days.filter((day) => day.mark);
    this.markedDays.sort((a, b) => a.date.localeCompare(b.date));
    this.marks = new Set(this.markedDays.map((day) => day.mark));
    this.place = `${folder} ${location.pathname}`;
    this.span = [this.markedDays.at(0)?.date, this.markedDays.at(-1)?.date];
    this.unstored = new Map();  // Records that the browser would not keep, by date.
    this.load();
  }

  /* Fills `records`, this station's by date, and `others`, the sets of records on offer. */
  load() {
    this.records = new Map();
    this.others = [];
    this.station = null;
    for (const [station, records] of recordsByStation()) {
      if ([...records.values()].some((record) => this.isOurs(record))) {
        this.station ??= station;
        this.takeLater(records);
      } else {
        this.others.push(records);
      }
    }
    this.station ??= this.markedDays.at(0)?.mark ?? this.folder;
    for (const [date, record] of this.unstored) this.records.set(date, record);
  }

  isOurs({ marks = [], place, span }) {
    if (marks.some((mark) => this.marks.has(mark))) return true;
    if (place !== this.place) return false;
    // Shared dates with no shared data are another station's.
    const sharesDates = span[0] <= this.span[1] && this.span[0] <= span[1];
    return !sharesDates;
  }

  takeLater(records) {
    for (const [date, record] of records) {
      if (record.time >= this.timeOf(date)) this.records.set(date, record);
    }
  }

  timeOf(date) {
    return this.records.get(date)?.time ?? 0;
  }

  get(date) {
    return this.records.get(date)?.label;
  }

  set(date, label) {
    const record = {
      label,
      time: Math.max(Date.now(), this.timeOf(date) + 1),
      marks: this.marksFor(date),
      place: this.place,
      span: this.span,
    };
    this.records.set(date, record);
    try {
      localStorage.setItem(`tyndall-npf/${this.station}/${date}`, JSON.stringify(record));
      this.unstored.delete(date);
    } catch {
      this.unstored.set(date, record);
    }
  }

  /* A day's own mark changes if more of its scans arrive, so its neighbours and the ends count. */
  marksFor(date) {
    const own = this.markedDays.findLastIndex((day) => day.date <= date);
    const positions = [own, own - 1, own + 1, 0, this.markedDays.length - 1];
    const marks = positions.map((position) => this.markedDays[position]?.mark);
    return [...new Set(marks.filter(Boolean))];
  }
}

/* The [date, label] pairs of some records in order, without the labels that were taken back. */
function labelPairs(records) {
  const pairs = [];
  for (const [date, record] of records) {
    if (record.label) pairs.push([date, record.label]);
  }
  return pairs.sort();
}

/* For each station in the storage, its records by date. */
function recordsByStation() {
  const stations = new Map();

  function add(station, date, record) {
    if (!stations.has(station)) stations.set(station, new Map());
    stations.get(station).set(date, record);
  }

  for (const [key, text] of storageEntries()) {
    const value = parsedOrNull(text);
    if (!value) continue;
    const match = key.match(LABEL_KEY);
    if (match) {
      add(match.groups.station, match.groups.date, value);
    } else if (WHOLE_PAGE_KEY.test(key)) {
      for (const [date, label] of Object.entries(value)) {
        if (DATE.test(date) && typeof label === "string") add(key, date, { label });
      }
    }
  }
  return stations;
}

/* On a busy machine, Chromium may show a local page an empty storage for good, if the page asks for
it before the browser has finished opening the page. The answer to any other question comes only
after that. This one asks the user nothing, and its answer is not used. */
async function storageIsReady() {
  try {
    await navigator.permissions.query({ name: "notifications" });
  } catch {
    // A browser without such questions is not Chromium.
  }
}

function storageEntries() {
  try {
    return Object.entries(localStorage).sort();
  } catch {
    return [];  // The browser may forbid storage.
  }
}

function parsedOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;  // All local pages share this storage, and may keep anything in it.
  }
}
