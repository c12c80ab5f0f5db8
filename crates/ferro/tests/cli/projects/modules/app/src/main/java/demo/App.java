package demo;

public class App {
  public static void main(String[] words) {
    String jar = App.class.getProtectionDomain().getCodeSource().getLocation().getPath();
    System.out.println(Words.greeting() + " " + String.join("|", words) + " from " + jar);
  }
}
