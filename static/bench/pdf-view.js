/** The PDF tab. It is imported when the tab first opens, and draws only the pages near the view. */
import { bundlePath, headers } from "./context.js";
import { $, all, button, el } from "./dom.js";

const VENDOR = "/static/vendor/pdfjs";
const ZOOMS = [1, 1.25, 1.5, 2, 3];
/** Browsers refuse or blank a larger canvas. */
const MAX_CANVAS_WIDTH = 3000;
const panel = $("#panel-pdf");

/**
 * Takes a submission's line numbers out of the selectable text, where they would end up in quotes.
 * They are told from other numbers by lying in a margin and counting up.
 * @param {HTMLElement} page
 */
function dropLineNumbers(page) {
  const inMargin = all(".textLayer span", page).filter(
    ({ textContent, style }) => /^\d{1,4}$/.test(textContent.trim()) && Math.abs(parseFloat(style.left) - 50) > 32,
  );
  const numbers = new Set(inMargin.map(({ textContent }) => Number(textContent)));
  const counting = inMargin.filter(({ textContent }) => [-1, 1].some((step) => numbers.has(Number(textContent) + step)));
  if (counting.length >= 20) for (const span of counting) span.textContent = " ";
}

/**
 * One page: an empty box of the right shape, until it comes near the view.
 * @param {any} pdfjs
 * @param {any} page
 */
function sheet(pdfjs, page) {
  const { width, height } = page.getViewport({ scale: 1 });
  const node = el("div", "pdf-page");
  node.dataset.page = page.pageNumber;
  node.style.aspectRatio = `${width} / ${height}`;
  let drawnAt = 0;
  /** @type {any} */
  let task;
  /** @type {HTMLElement | undefined} */
  let text;

  async function draw() {
    if (!node.clientWidth || node.clientWidth === drawnAt) return;
    drawnAt = node.clientWidth;
    const scale = drawnAt / width;
    node.style.setProperty("--total-scale-factor", String(scale * page.userUnit));
    if (!text) {
      // The text layer follows the scale through CSS, so it is built once and keeps a selection.
      text = node.appendChild(el("div", "textLayer"));
      const layer = { textContentSource: page.streamTextContent(), container: text, viewport: page.getViewport({ scale }) };
      new pdfjs.TextLayer(layer).render().then(() => dropLineNumbers(node), () => text?.remove());
    }
    const viewport = page.getViewport({ scale: Math.min(drawnAt * Math.max(devicePixelRatio, 1.5), MAX_CANVAS_WIDTH) / width });
    const canvas = Object.assign(document.createElement("canvas"), { width: viewport.width, height: viewport.height, ariaHidden: "true" });
    task?.cancel();
    task = page.render({ canvas, viewport });
    /** @type {HTMLElement} */
    let picture = canvas;
    try {
      await task.promise;
    } catch (error) {
      if (error instanceof pdfjs.RenderingCancelledException) return;
      picture = el("p", "notice warn", `Page ${page.pageNumber} could not be drawn.`);
    }
    $(":scope > :not(.textLayer)", node)?.remove();
    node.prepend(picture);
  }

  function release() {
    task?.cancel();
    $("canvas", node)?.remove();
    drawnAt = 0;
  }

  return { node, draw, release, near: false };
}

async function load() {
  panel.replaceChildren(el("p", "muted", "Loading the PDF…"));
  const pdfjs = await import(`${VENDOR}/pdf.min.js`);
  pdfjs.GlobalWorkerOptions.workerSrc = `${VENDOR}/pdf.worker.min.js`;
  const source = { url: `/api/v1${bundlePath}/pdf`, httpHeaders: headers, useWasm: false };
  const file = await pdfjs.getDocument(source).promise;
  const pages = await Promise.all(Array.from({ length: file.numPages }, (_, i) => file.getPage(i + 1)));
  const sheets = pages.map((page) => sheet(pdfjs, page));
  const stack = el("div", "pdf-pages", ...sheets.map(({ node }) => node));
  panel.replaceChildren(stack);

  const nearView = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const page = sheets[Number(target.getAttribute("data-page")) - 1];
        page.near = isIntersecting;
        if (isIntersecting) page.draw();
        else page.release();
      }
    },
    { root: panel, rootMargin: "60% 300%" },
  );
  for (const { node } of sheets) nearView.observe(node);

  let resizing = 0;
  new ResizeObserver(() => {
    clearTimeout(resizing);
    resizing = setTimeout(() => sheets.forEach((page) => page.near && page.draw()), 120);
  }).observe(stack);

  let zoom = 0;
  /** @param {number} step */
  function zoomBy(step) {
    const place = panel.scrollTop / panel.scrollHeight;
    zoom = Math.max(0, Math.min(ZOOMS.length - 1, zoom + step));
    stack.style.width = `${100 * ZOOMS[zoom]}%`;
    panel.scrollTo((panel.scrollWidth - panel.clientWidth) / 2, place * panel.scrollHeight);
  }
  $("#zoom-in").onclick = () => zoomBy(1);
  $("#zoom-out").onclick = () => zoomBy(-1);

  return (/** @type {number} */ number) => sheets[number - 1]?.node.scrollIntoView();
}

/** @type {Promise<((page: number) => void) | undefined> | undefined} */
let opening;

/** Resolves to a function that scrolls to a page, or to nothing if the PDF cannot be shown. */
export function open() {
  opening ??= load().catch(() => {
    opening = undefined;
    panel.replaceChildren(el("p", "notice warn", "The PDF could not be shown. ", button("Try again", open)));
    return undefined;
  });
  return opening;
}
