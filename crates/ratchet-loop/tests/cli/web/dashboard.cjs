// Drives every page and button of the dashboard. Arguments: a server after a night's work, an empty one,
// and one whose work loop is at its limit.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [url, emptyUrl, haltedUrl] = process.argv.slice(2);
const PAGES = ["/", "/work", "/work/tasks/first", "/work/tasks/notes", "/work/attempts/1", "/learn", "/evolve", "/evolve/fixes/fix-4"];
const LOOKS = { desktop: [1280, "light"], dark: [1280, "dark"], phone: [390, "light"] };

async function main() {
  const executablePath = execSync("command -v chromium || command -v chromium-browser || command -v google-chrome").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });
  const page = await browser.newPage();
  const problems = [];
  page.setDefaultTimeout(30000);
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && !/status of 4/.test(message.text()) && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith("http://127.0.0.1") || problems.push(`fetched ${request.url()}`));
  page.on("dialog", (dialog) => dialog.accept());

  const visit = async (address) => {
    await page.goto(address);
    await page.locator("#connection", { hasText: "live" }).waitFor();
  };
  const shoot = async (address, name) => {
    await visit(address);
    for (const [look, [width, colorScheme]] of Object.entries(LOOKS)) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${name} overflows on ${look}`);
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${look}.png`, fullPage: true });
    }
    await page.setViewportSize({ width: 1280, height: 800 });
  };
  const sees = (text, within = "main") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor();
  const item = (text) => page.locator("li", { hasText: text }).first();
  const press = async (name, outcome, within = page) => {
    await within.getByRole("button", { name, exact: true }).first().click();
    await sees(outcome, "#toast");
  };

  for (const path of PAGES) await shoot(url + path, path.replaceAll("/", "-").slice(1) || "overview");
  for (const [path, advice] of [["/", "TODO.md"], ["/work", "ratchet plan"], ["/learn", "learn.model"], ["/evolve", "evolve.logs"]]) {
    await shoot(emptyUrl + path, `empty${path.replace("/", "-")}`);
    await sees(advice);
  }
  await press("Start evolve", "Next:");

  await shoot(haltedUrl, "halted");
  await sees("stopped at the limit of 1 iteration", "#needs");
  await press("Start again", "has started");
  await sees("2 of 2 tasks done");
  await sees("Nothing needs you");

  await visit(url);
  await sees("4 things need you");
  await page.keyboard.press("Tab");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Skip to the content");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").press("Enter");
  assert.notEqual(await background(), light);
  await page.locator("#theme").press("Enter");

  await press("Approve", "notes landed", item("Write the notes"));
  await press("Skip", "hopeless is skipped", item("Make hopeless.txt"));
  await item("Make asks.txt").getByRole("textbox").fill("Use SQLite");
  await page.keyboard.press("Enter");
  await sees("asks is open again", "#toast");
  await press("Approve", "fix-4 is applied", item("Use the variable"));
  await sees("Nothing needs you");

  await page.getByRole("navigation", { name: "Pages" }).getByText("Work").click();
  await sees("Blocked by");
  await press("Start work", "has started");
  await sees("Reading the schema", "#running");
  await page.screenshot({ path: `${process.env.SCREENSHOTS}/work-live.png`, fullPage: true });
  await sees("done 5", ".filters");
  await press("Stop work", "has stopped");
  await page.locator(".filters").getByText("skipped 1").click();
  await page.waitForURL(/status=skipped/);
  assert.equal(await page.locator("#page li").count(), 1);
  await page.locator(".lane a").first().click();
  await page.getByText("Prompt", { exact: true }).click();
  await sees("Use SQLite");
  await visit(`${url}/work/tasks/second`);
  await press("Undo", "second is reverted");
  await sees("a person undid it");

  await visit(`${url}/learn`);
  assert.equal(await page.locator("#score circle").count(), 3);
  await press("Run a cycle now", "The cycle is over");
  await sees("cycle 4", "#score");
  await page.getByText("Add a lesson").click();
  await page.getByLabel("What went wrong").fill("The tide table was <b>stale</b>");
  await page.getByLabel("What to do next time").fill("Fetch tides daily");
  await press("Add lesson", "lesson is added");
  await press(/^Delete lesson/, "lesson is deleted", item("The tide table was <b>stale</b>"));
  await page.getByText("Add an instinct").click();
  await page.getByLabel("The rule").fill("Prefer metric units");
  await press("Add instinct", "on trial");
  await press(/^Delete instinct/, "instinct is deleted", item("Prefer metric units"));
  await item("Prefer metric units").waitFor({ state: "detached" });
  await press("Start learn", "has started");
  await press("Stop learn", "has stopped");

  for (const value of [8, 7, 8.5]) await page.request.post(`${url}/api/scores`, { data: { value } });
  await visit(`${url}/evolve`);
  await press("Start evolve", "has started");
  await sees("3 after", "#probation");
  await press("Stop evolve", "has stopped");
  await shoot(`${url}/evolve`, "evolve-probation");
  await press("Lift", "may be tried again");
  await press("Keep now", "fix-4 is kept");
  await page.locator("#fixes").getByText("Use the variable that was assigned").click();
  await press("Revert", "fix-4 is reverted");

  assert.deepEqual(problems, []);
  await browser.close();
  console.log("all buttons work");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
