/** What people do on the pages, for the tests that follow them. */

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export const click = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).click();

/** Clicks a button whose form leads to another page, or reloads this one. A question is answered with yes. */
export async function send(page, name, scope = page) {
  // The page that holds the button must have loaded, or its own event would pass for the next one's.
  await scope.getByRole("button", { name, exact: true }).waitFor();
  await page.waitForLoadState();
  const agree = (dialog) => dialog.accept();
  page.on("dialog", agree);
  await Promise.all([page.waitForEvent("load"), click(scope, name)]);
  page.off("dialog", agree);
}

/** The page's main text, with single spaces. */
export const text = async (page, selector = "main") => (await page.innerText(selector)).replace(/\s+/g, " ");

export const file = (name, content) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });

export const saved = (page) => page.waitForSelector('#save-state[data-state="saved"]');

export async function choose(page, sentence) {
  await page.waitForSelector(".sentence[aria-current]");
  await page.locator(".sentence", { hasText: sentence }).click();
}

/** Labels a sentence deficient in the workbench, or rewrites it so on the desk. */
export async function object(page, sentence, type, explanation) {
  await choose(page, sentence);
  await press(page, "d");
  await page.keyboard.type(type);
  await press(page, "Enter", "ControlOrMeta+a");
  await page.keyboard.type(explanation);
  await press(page, "Enter");
}

/** Submits in the workbench, or finalizes on the desk. */
export async function finish(page) {
  await press(page, "s", "Enter");
  await page.waitForSelector("body.read-only");
}

/** Applies the import whose preview the page is about to show. */
export async function applyImport(page) {
  await send(page, "Import");
  await follow(page, "See the papers");
}
