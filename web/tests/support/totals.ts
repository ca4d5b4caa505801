import type { Reporter, TestCase, TestResult } from "@playwright/test/reporter";

/** Playwright's own summary leaves out a count of zero. */
export default class Totals implements Reporter {
  private passed = 0;
  private failed = 0;

  onTestEnd(_: TestCase, { status }: TestResult) {
    if (status === "passed") this.passed++;
    else this.failed++;
  }

  async onExit() {
    console.log(`${this.passed} passed, ${this.failed} failed`);
  }
}
