import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec$;

/** Compresses an event log as Spark's writer does. Arguments: CODEC FROM TO. */
public class Compress {
  public static void main(String[] args) throws Exception {
    var codec = CompressionCodec$.MODULE$.createCodec(new SparkConf(false), args[0]);
    try (var in = Files.newBufferedReader(Path.of(args[1]));
        var out = codec.compressedContinuousOutputStream(Files.newOutputStream(Path.of(args[2])))) {
      for (String line; (line = in.readLine()) != null; ) {
        out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        // A flush ends a zstd frame. Spark flushes after nearly every event but a task's.
        if (!line.startsWith("{\"Event\":\"SparkListenerTask")) out.flush();
      }
    }
  }
}
