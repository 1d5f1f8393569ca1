<%@ page import="javax.servlet.http.Cookie" isThreadSafe="true" %>
<%@ taglib prefix="c" uri="http://java.sun.com/jsp/jstl/core" %>
<%@ taglib prefix="t" tagdir="/WEB-INF/tags" %>
<% session.putValue("name", new Cookie("ann", "").getName()); %>
<c:forEach begin="1" end="2" varStatus="loop">${loop.index} <c:out value="${name}"/> </c:forEach>
<t:sum/>
