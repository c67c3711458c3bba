/* The review: one day at a time, the days that come next, and a calendar of them all.

review.html gives this script:
  days     each with its date, mark, model (the model's label), facts and png, most doubtful first
  given    earlier labels, by date
  keyed    the classes that have a number key
  colours  by class
  folder   a digest of where the days come from
*/

const QUEUE_LENGTH = 12;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const UNKNOWN_CLASS_COLOUR = "#444";  // A label may be a class of an earlier model.

let store;
const calendarCells = new Map();  // By date.
let current = 0;
let hasUnsaved = false;

function byId(id) {
  return document.getElementById(id);
}

function addElement(parent, tag, properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  parent.append(element);
  return element;
}

function imageUrl(day) {
  return `data:image/png;base64,${day.png}`;
}

function labelOf(day) {
  return store.get(day.date) ?? given[day.date] ?? day.model;
}

function originOf(day) {
  if (store.get(day.date)) return "yours";
  if (day.date in given) return "given";
  return "model-labelled";
}

function colourOf(day) {
  return colours[labelOf(day)] ?? UNKNOWN_CLASS_COLOUR;
}

// Showing the days.

function goTo(position) {
  calendarCells.get(days[current].date).classList.remove("current");
  current = Math.min(Math.max(position, 0), days.length - 1);
  calendarCells.get(days[current].date).classList.add("current");
  showCurrentDay();
  showSaveStatus();
  showQueue();
}

function showCurrentDay() {
  const day = days[current];
  const position = `${current + 1} of ${days.length}`;
  byId("day").textContent = `${day.date}: ${labelOf(day)} (${originOf(day)}), ${position}`;

  let facts = `The model says ${day.model}. ${day.facts}`;
  if (store.get(day.date) && day.date in given) {
    facts = `The given label is ${given[day.date]}. ${facts}`;
  }
  byId("facts").textContent = facts;
  byId("plot").src = imageUrl(day);
}

function showSaveStatus() {
  let status = `${labelPairs(store.records).length} labelled here`;
  if (hasUnsaved) status += ", not yet saved";
  if (store.unstored.size) status += ". This browser will not keep them: save before you leave.";
  byId("unsaved").textContent = status;
}

function showQueue() {
  byId("queue").replaceChildren();
  const last = Math.min(current + QUEUE_LENGTH, days.length - 1);
  for (let position = current + 1; position <= last; position++) {
    const day = days[position];
    const card = addElement(byId("queue"), "div", { onclick: () => goTo(position) });
    card.style.borderColor = colourOf(day);
    addElement(card, "img", { src: imageUrl(day), alt: "" });
    card.append(`${day.date} ${labelOf(day)}`);
  }
}

function paintCell(day) {
  const cell = calendarCells.get(day.date);
  cell.style.background = colourOf(day);
  cell.title = `${day.date}: ${labelOf(day)}`;
  cell.classList.toggle("own", originOf(day) !== "model-labelled");
}

function refresh() {
  store.load();
  days.forEach(paintCell);
  showOffers();
  goTo(current);
}

// Giving labels, and saving them.

function setLabel(label) {
  store.set(days[current].date, label);
  hasUnsaved = true;
  paintCell(days[current]);
}

function labelAndGoOn(label) {
  setLabel(label);
  goTo(current + 1);
}

function takeBack() {
  setLabel(null);
  goTo(current);
}

function save() {
  hasUnsaved = false;
  refresh();
  download("labels.csv", labelPairs(store.records), given);
}

/* Saves the reviewer's [date, label] pairs, over the `earlier` labels by date. */
function download(fileName, pairs, earlier = {}) {
  const own = Object.fromEntries(pairs);
  const labels = { ...earlier, ...own };
  const lines = ["date,label,source\n"];
  for (const date of Object.keys(labels).sort()) {
    const source = date in own ? "review" : "given";
    lines.push(`${date},${csvCell(labels[date])},${source}\n`);
  }
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = fileName;
  link.click();
}

function csvCell(text) {
  // A leading ' keeps a spreadsheet from running a label as a formula.
  const harmless = text.replace(/^[=+@-]/, "'$&");
  return `"${harmless.replaceAll('"', '""')}"`;
}

// Labels in the browser that may be another station's.

function showOffers() {
  byId("others").replaceChildren();
  for (const records of store.others) {
    const pairs = labelPairs(records);
    const allTaken = pairs.every(([date, label]) => store.get(date) === label);
    if (allTaken) continue;
    const [{ place }] = records.values();
    addOffer(pairs, place);

    const couldBeThisPage = !place || place === store.place;
    const addsToThisPage = notYetLabelled(pairs).some(([date]) => calendarCells.has(date));
    if (couldBeThisPage && addsToThisPage) byId("offers").open = true;
  }
  byId("offers").hidden = byId("others").children.length === 0;
}

function addOffer(pairs, place) {
  const page = place ? place.replace(/^\w+ /, "") : "a page of an earlier version";
  const [firstDate] = pairs.at(0);
  const [lastDate] = pairs.at(-1);
  const item = addElement(byId("others"), "li", {
    textContent: `${pairs.length} from ${page}, ${firstDate} to ${lastDate}. `,
  });
  if (notYetLabelled(pairs).length > 0) {
    addElement(item, "button", {
      className: "take",
      textContent: "They are this station's: use them",
      onclick: () => takeOver(pairs),
    });
  }
  addElement(item, "button", {
    className: "apart",
    textContent: "Save them apart",
    onclick: () => download("other_labels.csv", pairs),
  });
}

function notYetLabelled(pairs) {
  return pairs.filter(([date]) => !store.records.has(date));
}

function takeOver(pairs) {
  for (const [date, label] of notYetLabelled(pairs)) store.set(date, label);
  hasUnsaved = true;
  refresh();
}

// Building the page.

function buildCalendar() {
  const years = new Set(days.map((day) => day.date.slice(0, 4)));
  const grids = new Map();
  for (const year of [...years].sort()) grids.set(year, addYearGrid(year));

  days.forEach((day, position) => {
    const [year, month, dayOfMonth] = day.date.split("-");
    const cell = addElement(grids.get(year), "i");
    cell.style.gridRow = Number(month);
    cell.style.gridColumn = Number(dayOfMonth) + 1;  // The first column has the month's name.
    cell.onclick = () => {
      goTo(position);
      byId("keys").scrollIntoView();
    };
    calendarCells.set(day.date, cell);
  });
}

function addYearGrid(year) {
  const titled = addElement(byId("calendar"), "div", { textContent: year });
  const grid = addElement(titled, "div", { className: "year" });
  MONTHS.forEach((month, index) => {
    const name = addElement(grid, "span", { textContent: month });
    name.style.gridRow = index + 1;
    name.style.gridColumn = 1;
  });
  return grid;
}

function bindKeys() {
  const actions = new Map([
    ["Enter", () => labelAndGoOn(labelOf(days[current]))],
    ["Delete", takeBack],
    ["Backspace", takeBack],
    ["ArrowLeft", () => goTo(current - 1)],
    ["ArrowRight", () => goTo(current + 1)],
    ["s", save],
    ["S", save],
  ]);
  keyed.forEach((label, index) => {
    const key = String(index + 1);
    actions.set(key, () => labelAndGoOn(label));
    const button = addElement(byId("keys"), "button", { textContent: `${key} ${label}` });
    button.onclick = actions.get(key);
    button.style.borderLeftColor = colours[label];
  });
  addEventListener("keydown", (event) => {
    const action = actions.get(event.key);
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (!action || isShortcut) return;
    event.preventDefault();
    action();
  });
}

function start() {
  store = new LabelStore(days, folder);
  buildCalendar();
  bindKeys();
  byId("save").onclick = save;
  addEventListener("beforeunload", (event) => {
    if (hasUnsaved) event.preventDefault();
  });
  addEventListener("storage", refresh);  // Another tab has given a label.
  refresh();
}

storageIsReady().then(start);
