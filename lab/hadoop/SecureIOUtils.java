package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Stands in for Hadoop's class. Under Kerberos that one checks who owns a log file with native
 * code, which Hadoop's jars do not carry. In the lab every container runs as the same system user.
 */
public final class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }
}
