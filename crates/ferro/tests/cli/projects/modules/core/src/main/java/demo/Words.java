package demo;

import com.typesafe.config.ConfigFactory;

public class Words {
  public static String greeting() {
    return ConfigFactory.load(Words.class.getClassLoader()).getString("greeting");
  }
}
