import { Box, Button, FileButton, Group, Select, Stack, Text } from '@mantine/core';
import { UploadIcon } from '@primer/octicons-react';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { useSearchParams } from 'react-router';
import { ApiError } from '../api/client';
import { useConnections } from '../api/lists';
import { bytes } from '../ui/format';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Question } from '../ui/question';
import { Failure, Notice } from '../ui/states';
import { FileSteps } from './file-steps';
import { sendFile } from './send-file';

export function UploadPage(): ReactNode {
  const [params, setParams] = useSearchParams();
  const [chosen, file] = [params.get('connection'), params.get('file') ?? undefined];
  const [uploads, setUploads] = useState(0);
  const folders = useConnections('source').data?.flatMap(({ name, type }) => (type === 'file' ? name : []));
  const connection = chosen ?? (folders?.length === 1 ? folders[0] : undefined);
  const onUploaded = (name: string): void => {
    setParams({ connection: connection ?? '', file: name }, { replace: true });
    setUploads(uploads + 1);
  };
  return (
    <Page title="Upload a file" about="See how it will be read, correct that, and load it into a table.">
      {folders?.length === 0 && (
        <Notice tone="busy" action={<NameLink to="/new/connection">New connection</NameLink>}>
          This needs a connection of the type Files, whose folder or bucket keeps the file.
        </Notice>
      )}
      <Panel title="1. The file" padded>
        <Stack>
          <Select
            label="Keep it in"
            description="A mapping that reads all files of this connection will load it too."
            placeholder="Pick a file connection"
            maw={420}
            allowDeselect={false}
            data={folders}
            value={connection ?? null}
            onChange={(name) => setParams({ connection: name ?? '' }, { replace: true })}
          />
          {connection && <DropArea key={connection} connection={connection} uploaded={file} onUploaded={onUploaded} />}
        </Stack>
      </Panel>
      {connection && file && <FileSteps key={`${connection}/${file}/${uploads}`} connection={connection} file={file} />}
    </Page>
  );
}

interface DropAreaProps {
  connection: string;
  uploaded?: string;
  onUploaded: (name: string) => void;
}

function DropArea({ connection, uploaded, onUploaded }: DropAreaProps): ReactNode {
  const [sent, setSent] = useState(0);
  const sending = useRef<AbortController>(null);
  const resetInput = useRef<() => void>(null);
  useEffect(() => () => sending.current?.abort(), []);
  const upload = useMutation({
    mutationFn({ file, replace }: { file: File; replace: boolean }) {
      sending.current = new AbortController();
      setSent(0);
      return sendFile({ connection, file, replace, signal: sending.current.signal, onProgress: setSent });
    },
    onSuccess: (_, { file }) => onUploaded(file.name),
  });
  const choose = (file: File | null | undefined): void => {
    if (file && !upload.isPending) upload.mutate({ file, replace: false });
    // The same file may be chosen again once it has been mended.
    resetInput.current?.();
  };
  const file = upload.variables?.file;
  const isTaken = upload.error instanceof ApiError && upload.error.status === 412;
  return (
    <>
      <Box
        p="lg"
        bd="1px dashed var(--edge)"
        bg="var(--sunken)"
        bdrs={10}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => {
          event.preventDefault();
          choose(event.dataTransfer.files[0]);
        }}
      >
        {upload.isPending && file ? (
          <Group>
            <Text className="wraps">
              {file.name}: {bytes(sent)} of {bytes(file.size)}
            </Text>
            <Box className="track" flex={1} aria-hidden>
              <span style={{ width: `${(100 * sent) / Math.max(1, file.size)}%` }} />
            </Box>
            <Button
              variant="default"
              onClick={() => {
                sending.current?.abort();
                upload.reset();
              }}
            >
              Cancel
            </Button>
          </Group>
        ) : (
          <Group justify="space-between">
            <Box flex="1 1 220px" miw={0} role="status">
              <Text fw={500} className="wraps">
                {uploaded ? `${uploaded} is in ${connection}` : 'Drop a file here'}
              </Text>
              <Text size="xs" c="dimmed">
                CSV, Excel, JSON, XML or Parquet, also compressed. Up to 1 GB.
              </Text>
            </Box>
            <FileButton onChange={choose} resetRef={resetInput} inputProps={{ 'aria-label': 'File' }}>
              {(props) => (
                <Button {...props} variant={uploaded ? 'default' : 'filled'} leftSection={<UploadIcon />}>
                  {uploaded ? 'Choose another' : 'Choose a file'}
                </Button>
              )}
            </FileButton>
          </Group>
        )}
      </Box>
      {upload.error && !isTaken && <Failure error={upload.error} />}
      {isTaken && file && (
        <Question
          opened
          title={`Replace ${file.name}?`}
          verb="Replace the file"
          onClose={upload.reset}
          onConfirm={() => upload.mutate({ file, replace: true })}
        >
          <Text>
            {connection} already has a file of this name, which would be lost. To keep both, give yours another name.
          </Text>
        </Question>
      )}
    </>
  );
}
