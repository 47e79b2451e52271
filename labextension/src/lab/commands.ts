/** The palette's commands. They act on the report that the side panel holds, even while it is closed. */
import { JupyterFrontEnd } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { Report } from '../protocol';
import { Journal } from './journal';
import { Sidebar } from './sidebar';

const FIRST_FIX = { finding: 0, fix: 0 };

export async function reportingProblems(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    Notification.warning(error instanceof Error ? error.message : String(error), { autoClose: 8000 });
  }
}

export function addCommands(app: JupyterFrontEnd, palette: ICommandPalette | null, sidebar: Sidebar): void {
  const add = (name: string, label: string, isEnabled: () => boolean, action: () => unknown): void => {
    const command = `tensorscope:${name}`;
    app.commands.addCommand(command, { label, isEnabled, execute: () => reportingProblems(action) });
    palette?.addItem({ command, category: 'tensorscope' });
  };
  const firstFix = (): Report['findings'][0]['fixes'][0] | undefined => sidebar.report?.findings[0]?.fixes[0];
  const hasFix = (): boolean => Boolean(firstFix());
  const onReport = (action: (journal: Journal, report: Report) => unknown) => (): unknown =>
    sidebar.journal && sidebar.report && action(sidebar.journal, sidebar.report);

  add(
    'show',
    'Show the tensorscope Panel',
    () => true,
    () => sidebar.isVisible || app.shell.activateById(sidebar.id)
  );
  // A fix that would do something twice is only applied, as its leading button would.
  add(
    'apply-and-run',
    'Apply the First Fix and Run',
    hasFix,
    onReport((journal, report) => journal.apply(report, FIRST_FIX, firstFix()?.safe_to_run !== false))
  );
  add(
    'apply',
    'Apply the First Fix',
    hasFix,
    onReport((journal, report) => journal.apply(report, FIRST_FIX, false))
  );
  add('copy', 'Copy the First Fix', hasFix, () =>
    navigator.clipboard.writeText(
      firstFix()
        ?.edits.map(edit => edit.source)
        .join('\n\n') ?? ''
    )
  );
  add(
    'undo',
    'Undo the Last Fix',
    () => Boolean(sidebar.journal?.canUndo),
    () => sidebar.journal?.undo()
  );
}
