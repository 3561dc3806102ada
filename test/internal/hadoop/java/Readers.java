package millrace;

import com.github.luben.zstd.ZstdInputStream;
import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.io.compress.ZStandardCodec;

/** Looks at one path through Hadoop's own client. Bytes travel in base64. */
final class Readers {
  private final Configuration conf;
  private final Path path;
  private final FileSystem fs;

  Readers(Configuration conf, Path path) throws IOException {
    this.conf = conf;
    this.path = path;
    this.fs = path.getFileSystem(conf);
  }

  Object handle(String op) throws IOException {
    return switch (op) {
      case "list" -> list();
      case "readDecompressed" -> read(new CompressionCodecFactory(conf).getCodec(path));
      case "readSequenceFile" -> readSequenceFile();
      case "readAvro" -> readAvro();
      case "countEvents" -> countEvents();
      case "delete" -> fs.delete(path, true);
      default -> throw new IllegalArgumentException("unknown request " + op);
    };
  }

  private List<Map<String, Object>> list() throws IOException {
    List<Map<String, Object>> files = new ArrayList<>();
    while (fs.exists(path)) {
      try {
        collect(path, files);
        break;
      } catch (FileNotFoundException renamedMeanwhile) {
        files.clear();
      }
    }
    files.sort(Comparator.comparing(file -> (String) file.get("path")));
    return files;
  }

  private void collect(Path dir, List<Map<String, Object>> files) throws IOException {
    for (FileStatus status : fs.listStatus(dir)) {
      if (status.getPath().getName().equals("_millrace")) {
        continue; // as Hadoop's input formats do
      }
      if (status.isDirectory()) {
        collect(status.getPath(), files);
        continue;
      }
      files.add(
          Map.of(
              "path", status.getPath().toUri().getPath(),
              "size", status.getLen(),
              "open", fs instanceof DistributedFileSystem dfs && !dfs.isFileClosed(status.getPath()),
              "owner", status.getOwner(),
              "replication", status.getReplication()));
    }
  }

  private String read(CompressionCodec codec) throws IOException {
    try (InputStream raw = fs.open(path);
        InputStream in = decompressing(raw, codec)) {
      return Base64.getEncoder().encodeToString(in.readAllBytes());
    }
  }

  private static InputStream decompressing(InputStream raw, CompressionCodec codec) throws IOException {
    // Hadoop reaches libzstd only through a native library that Maven does not have.
    if (codec instanceof ZStandardCodec) {
      return new ZstdInputStream(raw);
    }
    return codec == null ? raw : codec.createInputStream(raw);
  }

  private Map<String, Object> readAvro() throws IOException {
    try (DataFileStream<Object> in = new DataFileStream<>(fs.open(path), new GenericDatumReader<>())) {
      List<String> records = new ArrayList<>();
      for (Object record : in) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        new GenericDatumWriter<>(in.getSchema()).write(record, EncoderFactory.get().directBinaryEncoder(out, null));
        records.add(Base64.getEncoder().encodeToString(out.toByteArray()));
      }
      return Map.of("schema", in.getSchema().toString(), "codec", in.getMetaString("avro.codec"), "records", records);
    }
  }

  private long countEvents() throws IOException {
    long count = 0;
    try (InputStream raw = new BufferedInputStream(fs.open(path))) {
      raw.mark(3);
      if (!new String(raw.readNBytes(3), StandardCharsets.US_ASCII).equals("SEQ")) {
        raw.reset();
        InputStream in = decompressing(raw, new CompressionCodecFactory(conf).getCodec(path));
        return new BufferedReader(new InputStreamReader(in, StandardCharsets.ISO_8859_1)).lines().count();
      }
    }
    try (SequenceFile.Reader reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(path))) {
      for (LongWritable key = new LongWritable(); reader.next(key); ) {
        count++;
      }
    }
    return count;
  }

  private Map<String, Object> readSequenceFile() throws IOException {
    // Given a path, the reader would stop at the name node's length, which lags while a file is open.
    long length;
    try (InputStream in = fs.open(path)) {
      length = in.transferTo(OutputStream.nullOutputStream());
    }
    try (SequenceFile.Reader reader =
        new SequenceFile.Reader(conf, SequenceFile.Reader.file(path), SequenceFile.Reader.length(length))) {
      List<Map<String, Object>> records = new ArrayList<>();
      LongWritable key = new LongWritable();
      Writable value = reader.getValueClass() == Text.class ? new Text() : new BytesWritable();
      while (reader.next(key, value)) {
        byte[] bytes = value instanceof Text text ? text.copyBytes() : ((BytesWritable) value).copyBytes();
        records.add(Map.of("key", key.get(), "value", Base64.getEncoder().encodeToString(bytes)));
      }
      CompressionCodec codec = reader.getCompressionCodec();
      return Map.of(
          "valueClass", reader.getValueClass().getSimpleName(),
          "compression", reader.getCompressionType().name(),
          "codec", codec == null ? "" : codec.getClass().getSimpleName(),
          "records", records);
    }
  }
}
