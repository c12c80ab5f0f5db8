<project>
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>demo</groupId><artifactId>all</artifactId><version>1</version></parent>
  <artifactId>tool</artifactId>
</project>
