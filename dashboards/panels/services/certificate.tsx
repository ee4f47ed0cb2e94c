import type { VNode } from 'preact';
import { type CertificateStatus, certificateText, certificateTrouble } from '../../../lib/model/certificate.ts';
import { Notice, Prose } from '../parts/index.tsx';

/** Trouble always shows, and a sound certificate only in the row that is open. */
export function Certificate({ status, isOpen }: { status?: CertificateStatus; isOpen: boolean }): VNode | null {
  const trouble = status && certificateTrouble(status);
  if (trouble)
    return (
      <Notice tone={trouble.tone}>
        <Prose text={trouble.text} />
      </Notice>
    );
  if (!status || !isOpen) return null;
  return (
    <p class="et-muted">
      {certificateText(status)} {status.serving && `It covers ${status.serving.names.join(', ')}.`}
    </p>
  );
}
