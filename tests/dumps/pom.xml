<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches the heap analyser of NetBeans and VisualVM. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>serval.tests</groupId>
  <artifactId>dumps</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>copy</goal>
            </goals>
            <configuration>
              <artifactItems>
                <artifactItem>
                  <groupId>org.netbeans.modules</groupId>
                  <artifactId>org-netbeans-lib-profiler</artifactId>
                  <version>RELEASE220</version>
                  <destFileName>analyser.jar</destFileName>
                </artifactItem>
              </artifactItems>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
